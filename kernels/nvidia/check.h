#pragma once

#include <functional>
#include <stdexcept>

#include "kernels/nvidia/status.h"

// Throws GpuError unless the call, to any of NVIDIA's libraries, succeeds.
#define RECTOOL_CHECK(checker, ...) (checker).check(__VA_ARGS__, {#__VA_ARGS__, __FILE__, __LINE__})

namespace rectool {

// Anything that keeps the GPU from working. The first line names the cause; further lines are indented.
class GpuError : public std::runtime_error {
 public:
  explicit GpuError(const std::string& message, std::optional<Status> status = {})
      : std::runtime_error(message), status_(status) {}
  const std::optional<Status>& status() const { return status_; }

 private:
  std::optional<Status> status_;
};

// Each library's binding names the library of its type of status.
template <class Code>
struct LibraryOf;

struct CallSite {
  std::string_view call;
  std::string_view file;
  int line = 0;
};

// A kernel fails some time after its launch, and the failure surfaces in whichever call comes next, under that
// library's name. So on any failure this asks first whether the device has a sticky error, and reports that as the
// cause.
class Checker {
 public:
  // `device_status` gives the runtime's status without waiting.
  explicit Checker(std::function<int()> device_status = {}) : device_status_(std::move(device_status)) {}

  template <class Code>
  void check(Code code, const CallSite& site) {
    if (static_cast<int>(code) != 0) fail(status_of(LibraryOf<Code>::kValue, static_cast<int>(code)), site);
  }
  // `detail` is the library's own account.
  [[noreturn]] void fail(const Status& status, const CallSite& site, std::string_view detail = "");

  // Until the device is next known to have finished, the kernel is a suspect. The name must be a literal.
  void note_launch(std::string_view kernel);
  void note_idle() { suspects_.clear(); }

 private:
  std::function<int()> device_status_;
  std::vector<std::string_view> suspects_;
  std::optional<GpuError> first_;  // sticky
};

}  // namespace rectool
