#include "kernels/nvidia/status.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>

namespace rectool {
namespace {

// What cuDNN 8's statuses 0 to 14 have become. Its logs are still about.
constexpr std::array kFromCudnn8{0, 1001, 4003, 2000, 4000, 2001, 3007, 4006, 5000, 3000, 1005, 3008, 1006, 1007, 1002};
constexpr std::array<std::pair<std::string_view, int>, 5> kOldCudnnNames{
    {{"CUDNN_STATUS_ALLOC_FAILED", 4003},
     {"CUDNN_STATUS_ARCH_MISMATCH", 3007},
     {"CUDNN_STATUS_MAPPING_ERROR", 4006},
     {"CUDNN_STATUS_RUNTIME_PREREQUISITE_MISSING", 3008},
     {"CUDNN_STATUS_VERSION_MISMATCH", 1002}}};

bool same_name(std::string_view a, std::string_view b) {
  return a.size() == b.size() && strncasecmp(a.data(), b.data(), a.size()) == 0;
}

template <class Test>
std::optional<Status> find_first(const Test& test) {
  static const std::vector<Status> kStatuses = all_statuses();
  const auto found = std::ranges::find_if(kStatuses, test);
  return found == kStatuses.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

std::optional<Status> find_status(Library library, int code) {
  if (library == Library::kCudnn && code >= 0 && code < std::ssize(kFromCudnn8)) code = kFromCudnn8.at(code);
  return find_first([&](const Status& status) { return status.library == library && status.code == code; });
}

std::optional<Status> find_status(std::string_view name) {
  for (const auto& [old_name, code] : kOldCudnnNames) {
    if (same_name(name, old_name)) return find_status(Library::kCudnn, code);
  }
  return find_first([&](const Status& status) { return same_name(status.name, name); });
}

Status status_of(Library library, int code) {
  return find_status(library, code)
      .value_or(Status{library, code, "no known name", "the status is newer than this rectool, or is not one",
                       "look the number up in that library's header"});
}

std::string title_of(const Status& status) {
  return fmt::format("{} {} {} ({})", name_of(status.library).title, status.is_failure() ? "error" : "status",
                     status.code, status.name);
}

std::string describe(const Status& status) {
  return fmt::format("{}: {}{}\n  what to do: {}", title_of(status), status.meaning,
                     status.sticky ? "; every later CUDA call in the process then fails" : "", status.advice);
}

}  // namespace rectool
