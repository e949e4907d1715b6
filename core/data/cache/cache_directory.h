#pragma once

#include <atomic>
#include <optional>

#include "core/base/log.h"

namespace rectool {

// Where the cache's files lie, and the bound on their size. Runs and workers may share one. A cache is only ever a
// help: if it cannot be written, that is a warning.
class CacheDirectory {
 public:
  // A file that appears on commit, or not at all.
  class Draft {
   public:
    Draft(CacheDirectory& directory, File file, Path name);

    // After a failure these do nothing.
    void write(std::string_view bytes);
    void commit();
    bool failed() const { return failed_; }

   private:
    CacheDirectory& directory_;
    File file_;
    Path name_;
    bool failed_ = false;
    std::atomic<bool> committed_ = false;
    Cleanup removal_;
  };

  // Evicts what is over the bound.
  CacheDirectory(Path path, double most_bytes, Log& log);

  Log& log() const { return log_; }
  // That file, if it starts with the stamp. Marks it as in use.
  std::optional<File> open(uint64_t key, uint64_t stamp) const;
  // Replaces that file. Null if another process is writing it, or if this run has given up writing.
  std::unique_ptr<Draft> start(uint64_t key, uint64_t stamp);

 private:
  Path file_of(uint64_t key) const;
  bool take_room(double bytes);
  double make_room(double bytes) const;
  void give_up(const char* code, std::string_view reason);

  Path path_;
  double most_bytes_;
  Log& log_;
  std::filesystem::file_time_type opened_ = std::filesystem::file_time_type::clock::now();
  std::atomic<bool> writes_ = true;
  std::mutex mutex_;
  double room_ = 0;  // that is known to be free
};

}  // namespace rectool
