#pragma once

#include <string_view>
#include <vector>

namespace rectool {

enum class Library { kRuntime, kDriver, kCublas, kCudnn, kCurand, kNccl };

// What a call to one of NVIDIA's libraries can return. The numbers collide from one library to the next.
struct Status {
  Library library = Library::kRuntime;
  int code = 0;
  std::string_view name;
  std::string_view meaning;
  std::string_view advice;
  bool sticky = false;

  bool is_failure() const { return advice != "nothing"; }
};

std::vector<Status> all_statuses();

}  // namespace rectool
