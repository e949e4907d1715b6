#include "core/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/text.h"

namespace rectool {

namespace {

// A log file is read later, so its lines carry the time.
constexpr const char* kTimedLine = "%Y-%m-%d %H:%M:%S  %v";

}  // namespace

Log::Log()
    : terminal_(isatty(STDERR_FILENO) != 0),
      logger_(std::make_unique<spdlog::logger>("rectool", std::make_shared<spdlog::sinks::stderr_sink_st>())) {
  logger_->set_pattern(terminal_ ? "%v" : kTimedLine);
  logger_->flush_on(spdlog::level::info);
}

void Log::copy_to(const Path& file) {
  const std::lock_guard lock(mutex_);
  logger_->sinks().emplace_back(std::make_shared<spdlog::sinks::basic_file_sink_st>(file))->set_pattern(kTimedLine);
}

void Log::note_failure(std::string_view message) {
  silence();
  info("error: {}", message);
}

void Log::silence() {
  const std::lock_guard lock(mutex_);
  status("");
  terminal_ = false;
  logger_->sinks().front()->set_level(spdlog::level::off);
}

Log::~Log() { status(""); }

void Log::line(std::string_view text) {
  const std::lock_guard lock(mutex_);
  status("");
  for_each_piece(printable_message(text), "\n",
                 [&](std::string_view piece) { logger_->log(spdlog::level::info, piece); });
}

void Log::add(const Warning& warning) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::find(warnings_, warning.message, &Warning::message) != warnings_.end()) return;
  warnings_.push_back(warning);
  line("warning: " + warning.message);
}

std::vector<Warning> Log::warnings() const {
  const std::lock_guard lock(mutex_);
  return warnings_;
}

size_t Log::terminal_width() const {
  if (!terminal_) return 0;
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void Log::status(std::string_view text) {
  const std::lock_guard lock(mutex_);
  if (!terminal_ || (text.empty() && !status_shown_)) return;
  std::fputs(fmt::format("\r{}\x1b[K", text).c_str(), stderr);
  status_shown_ = !text.empty();
}

}  // namespace rectool
