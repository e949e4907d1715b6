#pragma once

#include <functional>

#include "core/base/file.h"
#include "core/base/json.h"

namespace rectool {

// A file of JSON lines that a run adds to as it goes. Each has the `step` that it is about.
class Journal {
 public:
  explicit Journal(Path path) : path_(std::move(path)) {}

  const Path& path() const { return path_; }
  void append(const Json& line) const;
  // It skips any other line, since a crash may have cut the last one short.
  void for_each(const std::function<void(Json)>& take) const;
  // Removes the lines after `step`.
  void rewind(uint64_t step) const;

 private:
  Path path_;
};

}  // namespace rectool
