#include "cli/job/serving/run_watcher.h"

#include <malloc.h>

#include "core/base/stopwatch.h"

namespace rectool {
namespace {

constexpr std::chrono::milliseconds kBetweenLooks{250};
// A run that is still being copied becomes whole without any change that `version` sees.
constexpr double kSecondsBetweenRetries = 5;

}  // namespace

RunWatcher::RunWatcher(ModelRequest request, Log& log)
    : request_(std::move(request)), directory_(find_run(request_).path()), log_(log) {
  std::string served = version();
  status_.model = load();
  thread_ = std::jthread([this, served = std::move(served)](const std::stop_token& stop) { watch(stop, served); });
}

RunWatcher::Status RunWatcher::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

// It changes when the link does, and when a run starts or ends there.
std::string RunWatcher::version() const {
  std::error_code ignored;
  const RunDirectory run(directory_);
  std::string version = std::filesystem::weakly_canonical(directory_, ignored).string();
  for (const Path& file : {run.state_file(), run.result_file()}) {
    const FileIdentity identity = identity_of(file).value_or(FileIdentity());
    version += fmt::format(" {}:{}", identity.inode, identity.modified);
  }
  return version;
}

// The link is followed once, so that all the files are of one run.
std::shared_ptr<LoadedModel> RunWatcher::load() const {
  ModelRequest request = request_;
  request.run = real_path(directory_);
  SilentLog unheard;
  const SavedModel saved(std::move(request), Purpose::kServe, unheard);
  return std::make_shared<LoadedModel>(saved, 1, log_);
}

// Naming a checkpoint lets an unfinished run be served at the start. It does not let one replace a good model.
void RunWatcher::require_finished() const {
  if (request_.checkpoint) choose_checkpoint(RunDirectory(directory_), std::nullopt, Purpose::kServe, log_);
}

void RunWatcher::report(const std::string& problem) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(status_.problem, problem) != problem && !problem.empty())
    log_.info("not reloaded, so {} is still served: {}", shown(status_.model->checkpoint()), problem);
}

void RunWatcher::watch(const std::stop_token& stop, std::string served) {
  std::string failed;
  Stopwatch since_failure;
  std::vector<std::shared_ptr<LoadedModel>> retired;
  while (!stop.stop_requested()) {
    // A large model takes long to free, so that is done here and not by its last request.
    if (std::erase_if(retired, [](const auto& model) { return model.use_count() == 1; }) > 0) malloc_trim(0);
    const std::string seen = version();
    if (seen == served) {
      report("");
    } else if (seen != failed || since_failure.seconds() >= kSecondsBetweenRetries) {
      try {
        require_finished();
        std::shared_ptr<LoadedModel> model = load();
        served = seen;
        const std::lock_guard lock(mutex_);
        retired.push_back(std::move(status_.model));
        status_ = {std::move(model), status_.reloads + 1};
      } catch (...) {
        failed = seen;
        since_failure = {};
        report(printable_message(current_error().what()));
      }
    }
    std::unique_lock lock(mutex_);
    wake_.wait_for(lock, stop, kBetweenLooks, [] { return false; });
  }
}

}  // namespace rectool
