#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "core/base/bytes.h"
#include "core/train/stages.h"

namespace rectool {

// Where a worker stands, for whoever has to explain a wait or a death. Any thread may read it.
class WorkerStatus {
 public:
  struct Snapshot {
    Stage stage = Stage::kRead;
    uint64_t step = 0;
    std::string checkpoint;  // the last one; empty if there is none
  };

  template <class Change>
  void update(const Change& change) {
    const std::lock_guard lock(mutex_);
    change(now_);
  }
  Snapshot read() const {
    const std::lock_guard lock(mutex_);
    return now_;
  }

 private:
  mutable std::mutex mutex_;
  Snapshot now_;
};

struct Traffic {
  uint64_t sent = 0;
  uint64_t received = 0;
};

// The workers of a job. All must make the same calls in the same order. If a peer fails, a call throws that failure.
class Collective {
 public:
  using Parts = std::vector<std::string>;  // by rank
  enum class To { kAll, kFirst };

  Collective() = default;
  Collective(const Collective&) = delete;
  Collective& operator=(const Collective&) = delete;
  virtual ~Collective() = default;

  virtual size_t rank() const = 0;
  virtual size_t size() const = 0;
  bool is_leader() const { return rank() == 0; }

  // A gather in two halves, so that a worker may run some posts ahead of the slowest.
  virtual void post(std::string part, To receivers) = 0;
  // Waits for everyone's part of the oldest post. Empty on a worker that is no receiver.
  virtual Parts collect() = 0;

  // These need every earlier post to have been collected.
  Parts gather(std::string part, To receivers = To::kAll) {
    post(std::move(part), receivers);
    return collect();
  }
  template <Plain T>
  std::vector<T> gather_values(const T& value) {
    return values_of<T>(gather(ByteWriter().put(value).take()));
  }
  // Gathers lists that may be too long for one message. This worker has `count` items: write(number, writer) puts one
  // of them, and read(reader) is called for each item of every other worker.
  template <class Write, class Read>
  void gather_items(size_t count, const Write& write, const Read& read) {
    constexpr size_t kItemsPerGather = size_t{1} << 20;
    const size_t stride = kItemsPerGather / size();
    const size_t longest = std::ranges::max(gather_values<uint64_t>(count));
    for (size_t first = 0; first < longest && size() > 1; first += stride) {
      ByteWriter writer;
      for (size_t number = first; number < std::min(count, first + stride); ++number) write(number, writer);
      const Parts parts = gather(writer.take());
      for (size_t other = 0; other < parts.size(); ++other) {
        for (ByteReader reader(parts[other]); other != rank() && !reader.done();) read(reader);
      }
    }
  }
  void barrier() { gather({}); }
  // Gives the first part that is not empty, such as the message of a worker that has failed.
  std::string first_given(std::string part) {
    for (std::string& each : gather(std::move(part))) {
      if (!each.empty()) return std::move(each);
    }
    return "";
  }
  // Rank 0's part.
  std::string broadcast(std::string part) { return std::move(gather(is_leader() ? std::move(part) : "").front()); }
  // The same, for a part that may be too long for one message.
  std::string broadcast_in_pieces(std::string_view part) {
    constexpr size_t kPieceBytes = size_t{16} << 20;
    std::string whole;
    for (size_t asked = 0; whole.size() == asked; asked += kPieceBytes)
      whole += broadcast(std::string(part.substr(std::min(asked, part.size()), kPieceBytes)));
    return whole;
  }

  template <Plain T>
  static std::vector<T> values_of(const Parts& parts) {
    std::vector<T> values;
    for (const std::string& part : parts) values.push_back(ByteReader(part).get<T>());
    return values;
  }

  // Replaces values on a GPU with their sums over all workers. Only a group that NCCL joins can, or one of one.
  virtual void sum(float* /*values*/, size_t /*count*/) {
    if (size() > 1) throw std::logic_error("these workers cannot sum");
  }

  // This worker's bytes so far, parameters included.
  virtual Traffic traffic() const { return {}; }
  WorkerStatus& status() { return status_; }

 private:
  WorkerStatus status_;
};

// A local run is a group of one.
class LocalGroup final : public Collective {
 public:
  size_t rank() const override { return 0; }
  size_t size() const override { return 1; }

  void post(std::string part, To /*receivers*/) override { posted_.push_back(std::move(part)); }
  Parts collect() override {
    Parts parts(1);
    parts.front().swap(posted_.front());
    posted_.pop_front();
    return parts;
  }

 private:
  std::deque<std::string> posted_;
};

}  // namespace rectool
