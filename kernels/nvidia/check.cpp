#include "kernels/nvidia/check.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace rectool {
namespace {

std::string place_of(const CallSite& site) {
  const size_t folder = site.file.rfind("kernels/");
  return fmt::format("{} at {}:{}", site.call.substr(0, site.call.find('(')),
                     site.file.substr(folder == std::string_view::npos ? 0 : folder), site.line);
}

}  // namespace

void Checker::note_launch(std::string_view kernel) {
  if (std::ranges::count(suspects_, kernel) == 0) suspects_.push_back(kernel);
}

void Checker::fail(const Status& status, const CallSite& site, std::string_view detail) {
  const std::string place = place_of(site) + (detail.empty() ? "" : fmt::format(", which says: {}", detail));
  const Status cause = status.sticky || !device_status_ ? status : status_of(Library::kRuntime, device_status_());
  if (!first_ && !cause.sticky) throw GpuError(fmt::format("{}\n  in {}", describe(status), place), status);

  if (!first_) {
    std::string message = describe(cause);
    if (!suspects_.empty()) {
      message += fmt::format("\n  in {} {}", suspects_.size() == 1 ? "the kernel" : "one of the kernels",
                             fmt::join(suspects_, ", "));
    }
    if (status.sticky) message += fmt::format("\n  {} {}", suspects_.empty() ? "in" : "noticed in", place);
    first_.emplace(message, cause);
    if (status.sticky) throw GpuError(*first_);
  }
  throw GpuError(fmt::format("{}\n  a consequence: {} in {}", first_->what(), title_of(status), place),
                 first_->status());
}

}  // namespace rectool
