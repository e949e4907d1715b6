#include "cli/output/page_file.h"

#include "cli/output/own_file.h"
#include "core/base/atomic_file.h"
#include "core/checkpoint/run_directory.h"

namespace rectool {

Verdict verdict_on_error() { return {Verdict::Tone::kBad, "Failed", current_error().what()}; }

void save_page(Page& page, const Path& file, Log& log) {
  page.set_warnings(log.warnings());
  write_file(file, page.html());
  log.info("wrote {}", shown(file));
}

void with_page(const std::optional<Path>& file, std::string_view title, Log& log,
               const std::function<void(Page&)>& work) {
  Page page(title);
  if (!file) return work(page);
  const Path target = claim_own_file("--report", *file, kPageSignature);
  static_cast<void>(AtomicFile(target));  // a place that cannot be written is better found out now
  try {
    work(page);
  } catch (...) {
    page.set_verdict(verdict_on_error());
    try {
      save_page(page, target, log);
    } catch (const std::runtime_error&) {
      log.info("{}", current_error().what());  // the work's own error matters more
    }
    throw;
  }
  save_page(page, target, log);
}

}  // namespace rectool
