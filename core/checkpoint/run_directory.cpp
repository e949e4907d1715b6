#include "core/checkpoint/run_directory.h"

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <charconv>

namespace rectool {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStepPrefix = "step-";

void make_directories(const Path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw IoError("cannot create {}: {}\n  choose another place with --output", shown(path), error.message());
}

}  // namespace

RunDirectory RunDirectory::create_new(const Path& runs, std::string_view model) {
  make_directories(runs);
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  const std::string name = fmt::format("{:%Y%m%d-%H%M%S}-{}", *localtime_r(&now, &local), model);
  Path path = runs / name;
  for (int copy = 2; !fs::create_directory(path); ++copy) path = runs / fmt::format("{}-{}", name, copy);
  return RunDirectory(path);
}

std::vector<Path> RunDirectory::records() const {
  std::vector<Path> files{config_file(), result_file(), profile_file(), metrics().path(), curves().path()};
  if (owns_report()) files.push_back(report_file());
  return files;
}

Path RunDirectory::checkpoint_path(uint64_t step) const {
  return path_ / "checkpoints" / fmt::format("{}{:09}", kStepPrefix, step);
}

std::vector<uint64_t> RunDirectory::checkpoint_steps() const {
  std::vector<uint64_t> steps;
  if (!fs::is_directory(path_ / "checkpoints")) return steps;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_ / "checkpoints")) {
    const std::string name = entry.path().filename();
    uint64_t step = 0;
    if (name.starts_with(kStepPrefix)) std::from_chars(&name[kStepPrefix.size()], name.data() + name.size(), step);
    if (entry.path() == checkpoint_path(step)) steps.push_back(step);
  }
  std::ranges::sort(steps);
  return steps;
}

Checkpoint RunDirectory::checkpoint(const std::optional<std::string>& which) const {
  if (!which && fs::exists(path_ / "manifest.json")) return Checkpoint(path_);
  const std::vector<uint64_t> steps = checkpoint_steps();
  if (steps.empty()) {
    throw ConfigError("{} {}\n  name a directory that `rectool train` wrote", shown(path_),
                      fs::exists(path_) ? "holds no checkpoint" : "does not exist");
  }
  std::optional<uint64_t> step = parse_canonical(which.value_or(""));
  if (!step) {
    Checkpoint last(checkpoint_path(steps.back()));
    if (which == "last") return last;
    if (which && which != "best")
      throw ConfigError("--checkpoint: expected best, last or a step, found {}", quote(*which));
    if (which && !last.state().best)
      throw ConfigError("{} has no best checkpoint: nothing was validated", shown(path_));
    step = which ? last.state().best->step : last.state().result_step();
  }
  if (!std::ranges::binary_search(steps, *step)) {
    throw ConfigError("{} has no checkpoint of step {}\n  choose one of {} with --checkpoint", shown(path_), *step,
                      fmt::join(steps, ", "));
  }
  return Checkpoint(checkpoint_path(*step));
}

void RunDirectory::lock() {
  make_directories(path_);
  const Path marker = path_ / ".lock";
  if (!fs::exists(marker) && !holds_run()) {
    for (const Path& file : records()) {
      if (!fs::exists(file)) continue;
      throw ConfigError("{} was not written by a run, and this one would replace it\n  choose another --output",
                        shown(file));
    }
  }
  lock_ = File::append_to(marker);
  if (!lock_->try_lock())
    throw ConfigError("{} is in use by another rectool\n  wait for it, or choose another --output", shown(path_));
}

void RunDirectory::start_afresh(Log& log) {
  if (holds_run()) {
    const RunDirectory old(overwritten());
    fs::remove_all(old.path_);
    make_directories(old.path_ / "checkpoints");
    for (const Path& file : records()) {
      if (fs::exists(file)) fs::rename(file, old.path_ / file.filename());
    }
    for (const uint64_t step : checkpoint_steps()) fs::rename(checkpoint_path(step), old.checkpoint_path(step));
    log.info("the old run is kept in {} until this one has a checkpoint", shown(old.path_));
  }
  rewind(0);
}

void RunDirectory::rewind(uint64_t step) {
  fs::remove(result_file());
  if (owns_report()) fs::remove(report_file());
  make_directories(path_ / "checkpoints");
  for (const fs::directory_entry& entry : fs::directory_iterator(path_ / "checkpoints")) {
    if (entry.path().extension() == ".partial") fs::remove_all(entry.path());
  }

  metrics().rewind(step);
  curves().rewind(step);
}

void RunDirectory::prune(size_t count, const TrainState& state) const {
  fs::remove_all(overwritten());
  const std::vector<uint64_t> steps = checkpoint_steps();
  for (size_t i = 0; i + count < steps.size(); ++i) {
    if (!state.best || steps[i] != state.best->step) remove_checkpoint(steps[i]);
  }
}

// Renamed first, so that a crash cannot leave half of one under a real name.
void RunDirectory::remove_checkpoint(uint64_t step) const {
  const Path doomed = path_ / "checkpoints" / ".removed.partial";
  fs::remove_all(doomed);
  fs::rename(checkpoint_path(step), doomed);
  fs::remove_all(doomed);
}

}  // namespace rectool
