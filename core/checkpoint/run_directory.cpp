#include "core/checkpoint/run_directory.h"

#include <fmt/ranges.h>

#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

namespace rectool {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStepPrefix = "step-";
constexpr std::array<std::string_view, 4> kRunStateNames{"training", "interrupted", "failed", "finished"};

std::optional<RunState> read_run_state(const Path& file) {
  constexpr uint64_t kMaxStateBytes = 4096;
  if (!fs::is_regular_file(file)) return std::nullopt;
  const std::string text = read_file(file, kMaxStateBytes);
  try {
    const auto* found = std::ranges::find(kRunStateNames, parse_json(text).at("state").get<std::string>());
    if (found == kRunStateNames.end()) throw std::runtime_error("its state is none that a run can have");
    return static_cast<RunState>(found - kRunStateNames.begin());
  } catch (const std::exception& error) {
    throw IoError("{} is damaged: {}\n  delete it; the checkpoints do not need it", shown(file),
                  printable(error.what()));
  }
}

}  // namespace

std::string_view name_of(RunState state) { return kRunStateNames.at(static_cast<size_t>(state)); }

RunDirectory::RunDirectory(const Path& path) : path_(path.has_filename() ? path : path.parent_path()) {}

std::vector<Path> RunDirectory::records() const {
  std::vector<Path> files{config_file(),    result_file(),   profile_file(),
                          metrics().path(), curves().path(), state_file()};
  if (owns_report()) files.push_back(report_file());
  return files;
}

Path RunDirectory::checkpoint_path(uint64_t step) const {
  return checkpoints() / fmt::format("{}{:09}", kStepPrefix, step);
}

std::optional<RunState> RunDirectory::state() const {
  const std::optional<RunState> written = read_run_state(state_file());
  if (written != RunState::kTraining || is_locked(lock_file())) return written;
  // It may have ended between the two looks.
  const std::optional<RunState> last = read_run_state(state_file());
  return last == RunState::kTraining ? RunState::kInterrupted : last;
}

std::vector<uint64_t> RunDirectory::checkpoint_steps() const {
  std::vector<uint64_t> steps;
  if (!fs::is_directory(checkpoints())) return steps;
  for (const fs::directory_entry& entry : fs::directory_iterator(checkpoints())) {
    const std::string name = entry.path().filename();
    uint64_t step = 0;
    if (name.starts_with(kStepPrefix)) std::from_chars(&name[kStepPrefix.size()], name.data() + name.size(), step);
    if (entry.path() == checkpoint_path(step)) steps.push_back(step);
  }
  std::ranges::sort(steps);
  return steps;
}

bool RunDirectory::is_checkpoint() const { return fs::exists(path_ / "manifest.json") && !holds_run(); }

Checkpoint RunDirectory::last_checkpoint() const {
  const std::vector<uint64_t> steps = checkpoint_steps();
  if (!steps.empty()) return Checkpoint(checkpoint_path(steps.back()));
  const std::string kept = describe_overwritten();
  throw ConfigError("{} {}{}", shown(path_), fs::exists(path_) ? "holds no checkpoint" : "does not exist",
                    kept.empty() ? "\n  name a directory that `rectool train` wrote" : kept);
}

// A run that is training may remove a checkpoint between the look and the opening. Then it has a newer one.
Checkpoint RunDirectory::checkpoint(const std::optional<std::string>& which) const {
  for (;;) {
    const std::vector<uint64_t> steps = checkpoint_steps();
    try {
      Checkpoint found = find_checkpoint(which);
      found.hold_files();
      if (fs::exists(found.directory())) return found;
    } catch (const Error&) {
      if (checkpoint_steps() == steps) throw;
    }
  }
}

Checkpoint RunDirectory::find_checkpoint(const std::optional<std::string>& which) const {
  if (!which && is_checkpoint()) return Checkpoint(path_);
  std::optional<uint64_t> step = parse_canonical(which.value_or(""));
  if (!step || !holds_run()) {
    Checkpoint last = last_checkpoint();
    if (which == "last") return last;
    if (which && which != "best")
      throw ConfigError("--checkpoint: expected best, last or a step, found {}", quote(*which));
    if (which && !last.state().best)
      throw ConfigError("{} has no best checkpoint: nothing was validated", shown(path_));
    step = which ? last.state().best->step : last.state().result_step();
  }
  if (!fs::exists(checkpoint_path(*step))) {
    throw ConfigError("{} has no checkpoint of step {}\n  choose one of {} with --checkpoint", shown(path_), *step,
                      fmt::join(checkpoint_steps(), ", "));
  }
  return Checkpoint(checkpoint_path(*step));
}

Path RunDirectory::overwritten(size_t number) const {
  return checkpoints() / (number == 1 ? "overwritten" : fmt::format("overwritten-{}", number));
}

std::string RunDirectory::describe_overwritten() const {
  Names kept;
  while (fs::exists(overwritten(kept.size() + 1))) kept.push_back(shown(overwritten(kept.size() + 1)));
  if (kept.empty()) return "";
  return fmt::format("\n  what --overwrite was to replace is kept in {}, which --run takes", fmt::join(kept, " and "));
}

// The path as it was given may pass through a link to another disk, or be a link itself.
Path run_of(const Checkpoint& checkpoint) {
  for (const Path& directory : {checkpoint.directory(), real_path(checkpoint.directory())}) {
    if (directory.parent_path().filename() == run_files::kCheckpoints) return directory.parent_path().parent_path();
  }
  return checkpoint.directory();
}

}  // namespace rectool
