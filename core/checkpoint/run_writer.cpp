#include "core/checkpoint/run_writer.h"

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

#include <thread>

namespace rectool {
namespace {

namespace fs = std::filesystem;

// Gives those that did not exist, the outermost first.
std::vector<Path> make_directories(const Path& path) {
  std::vector<Path> missing;
  for (Path each = path; each.has_relative_path() && !identity_of(each); each = each.parent_path())
    missing.insert(missing.begin(), each);
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw IoError("cannot create {}: {}\n  choose another place with --output", shown(path), error.message());
  return missing;
}

}  // namespace

Path make_new_directory(const Path& runs, std::string_view model) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  const std::string name = fmt::format("{:%Y%m%d-%H%M%S}-{}", *localtime_r(&now, &local), model);
  Path path = runs / name;
  for (int copy = 2; !fs::create_directory(path); ++copy) path = runs / fmt::format("{}-{}", name, copy);
  return path;
}

RunWriter::RunWriter(const Path& directory, Log& log)
    : created_(make_directories(directory)), run_(directory), log_(log) {
  lock();
}

RunWriter::RunWriter(const Path& runs, std::string_view model, Log& log)
    : created_(make_directories(runs)), run_(created_.emplace_back(make_new_directory(runs, model))), log_(log) {
  lock();
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a failure to report a failure gets this far.
RunWriter::~RunWriter() {
  if (!state_) {
    std::error_code not_empty;
    for (auto path = created_.rbegin(); path != created_.rend(); ++path) fs::remove(*path, not_empty);
  } else if (state_ == RunState::kTraining) {
    try {
      end(RunState::kFailed);
    } catch (const std::exception&) {
      log_.info("{}", current_error().what());  // The run then counts as interrupted, and its own error matters more.
    }
  }
}

void RunWriter::lock() {
  if (!fs::exists(run_.lock_file())) {
    for (const Path& file : run_.records()) {
      if (!fs::exists(file) || run_.holds_run()) continue;
      throw ConfigError("{} was not written by a run, and this one would replace it\n  choose another --output",
                        shown(file));
    }
    created_.push_back(run_.lock_file());
  }
  // A reader that asks for the run's state holds the lock for a moment.
  constexpr int kTries = 5;
  for (int tries = 0; tries < kTries; ++tries) {
    lock_ = File::append_to(run_.lock_file());
    if (lock_->try_lock() && lock_->has_its_name()) {
      // With this the directory is known as a run, so workers that list their data there pass over its files.
      std::ranges::copy(make_directories(run_.checkpoints()), std::back_inserter(created_));
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  throw ConfigError("{} is in use by another rectool\n  wait for it, or choose another --output", shown(run_.path()));
}

void RunWriter::mark(RunState state) {
  write_file(run_.state_file(), to_text({{"state", name_of(state)}}, -1));
  state_ = state;
}

void RunWriter::start_new_run() {
  if (run_.holds_run()) {
    size_t number = 1;
    while (fs::exists(run_.overwritten(number))) ++number;
    const RunDirectory old(run_.overwritten(number));
    make_directories(old.checkpoints());
    for (const uint64_t step : run_.checkpoint_steps())
      fs::rename(run_.checkpoint_path(step), old.checkpoint_path(step));
    for (const Path& file : run_.records()) {
      if (fs::exists(file)) fs::rename(file, old.path() / file.filename());
    }
    log_.info("the old run is kept in {} until this one has finished", shown(old.path()));
  }
  resume(0);
}

void RunWriter::resume(uint64_t step) {
  mark(RunState::kTraining);
  fs::remove(run_.result_file());
  if (run_.owns_report()) fs::remove(run_.report_file());
  remove_abandoned_drafts(run_.records());
  for (const Path& entry : fs::directory_iterator(run_.checkpoints())) {
    if (entry.extension() == kDraftSuffix) {
      fs::remove_all(entry);
    } else {
      remove_abandoned_drafts(std::array{entry / "manifest.json"});
    }
  }
  // Only a refit can have left a later one.
  for (const uint64_t later : run_.checkpoint_steps()) {
    if (later > step) Checkpoint::remove(run_.checkpoint_path(later));
  }
  run_.metrics().rewind(step);
  run_.curves().rewind(step);
}

void RunWriter::end(RunState state) {
  mark(state);
  if (state != RunState::kFinished) {
    if (const std::string kept = run_.describe_overwritten(); !kept.empty())
      log_.info("the run has not finished{}", kept);
    return;
  }
  for (size_t number = 1; fs::exists(run_.overwritten(number)); ++number) Checkpoint::remove(run_.overwritten(number));
}

}  // namespace rectool
