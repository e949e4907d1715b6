#include "cli/page_file.h"

#include "core/checkpoint/run_directory.h"

namespace rectool {

void with_page(const std::optional<Path>& file, std::string_view title, Log& log,
               const std::function<void(Page&)>& work) {
  Page page(title);
  if (!file) return work(page);
  if (file->empty()) throw ConfigError("--report: a path must not be empty");
  if (!is_replaceable(*file, kPageSignature))
    throw ConfigError("--report: {} exists, and is not a report\n  choose another name", shown(*file));
  const Path target = std::filesystem::weakly_canonical(std::filesystem::absolute(*file));
  static_cast<void>(AtomicFile(target));  // a place that cannot be written is better found out now
  const auto save = [&] {
    page.set_warnings(log.warnings());
    write_file(target, page.html());
    log.info("wrote {}", shown(*file));
  };

  try {
    work(page);
  } catch (...) {
    page.set_verdict({Verdict::Tone::kBad, "Failed", current_error().what()});
    try {
      save();
    } catch (const std::runtime_error&) {
      log.info("{}", current_error().what());  // the work's own error matters more
    }
    throw;
  }
  save();
}

}  // namespace rectool
