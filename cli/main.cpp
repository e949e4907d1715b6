#include <malloc.h>

#include <csignal>
#include <cstdio>

#include <nlohmann/json.hpp>

#include "cli/arguments.h"
#include "core/base/error.h"

namespace rectool {
namespace {

// By default glibc hands every message-sized block back to the kernel, which then has to zero it again for the next.
void keep_freed_memory() {
  // NOLINTBEGIN(concurrency-mt-unsafe): there are no threads yet
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  // NOLINTEND(concurrency-mt-unsafe)
}

int run(const Names& arguments) {
  keep_freed_memory();
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there are no threads yet
  setenv("NCCL_DEBUG_FILE", "/dev/stderr", 0);  // or NCCL would log among the results
  Report report;
  Log log;
  try {
    watch_signals();
    parse_arguments(arguments)(log, report);
  } catch (const Interrupted& interrupted) {
    return interrupted.exit_code();
  } catch (...) {
    const Error error = current_error();
    const std::string message = printable_message(error.what());
    log.note_failure(message);
    // A data error starts with FILE:LINE:, where editors look for it.
    std::fputs(((error.kind() == ErrorKind::kData ? "" : "error: ") + message + "\n").c_str(), stderr);
    report.json["error"] = message;
    report.exit_code = static_cast<int>(error.kind());
  }
  log.status("");

  if (report.silent) return report.exit_code;
  report.set_warnings(log);
  const std::string text = asks_for_json(arguments) ? to_text(report.json) : report.text;
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return report.exit_code;
  if (errno == EPIPE) return report.exit_code != 0 ? report.exit_code : Interrupted(SIGPIPE).exit_code();
  std::perror("error: cannot write to standard output");
  return static_cast<int>(ErrorKind::kIo);
}

}  // namespace

}  // namespace rectool

// NOLINTNEXTLINE(bugprone-exception-escape): only a failure to report a failure gets this far
int main(int argc, char** argv) { return rectool::run({argv + 1, argv + argc}); }
