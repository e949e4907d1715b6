#pragma once

#include <span>
#include <string_view>

namespace rectool {

// The ways in which a later command uses a saved run. They are bits, so that a set of them is a number.
enum RunUse : unsigned {
  kResuming = 1,
  kContinuing = 2,  // with train.init_from
  kScoring = 4,     // by eval, predict, export and check-data
  kEveryUse = kResuming | kContinuing | kScoring,
};

// What a key is about. That decides who may change it, and who takes it over from a saved run.
struct Scope {
  unsigned changed_by = 0;
  unsigned inherited_by = kEveryUse;
  bool differs_by_worker = false;

  constexpr Scope not_inherited_by(unsigned uses) const {
    return {changed_by, inherited_by & ~uses, differs_by_worker};
  }
  constexpr Scope per_worker() const { return {changed_by, inherited_by, true}; }
};

// With another value, the stored weights or optimizer state would not fit, or would mean something else.
inline constexpr Scope kModelScope{};
// The key steers the course of training.
inline constexpr Scope kTrainingScope{kContinuing};
// The key says how rows are read, batched or measured.
inline constexpr Scope kReadingScope{kContinuing | kScoring};
// The key says how long a run goes on, how it is watched, or how its workers share it.
inline constexpr Scope kRunningScope{kResuming | kContinuing};
// The key is about the machines that do the work.
inline constexpr Scope kMachineScope{kEveryUse};
// The key says where some files are. What they hold is compared in another way.
inline constexpr Scope kLocationScope = kRunningScope.per_worker();

// Gives a scope to a dotted key and to all keys below it. A `*` in it stands for a slot's name. Each section lists its
// rules beside the code that reads it, and the first rule that matches a key counts.
struct ScopeRule {
  std::string_view key;
  Scope scope;

  bool matches(std::string_view dotted) const {
    const size_t star = key.find('*');
    if (star != std::string_view::npos)
      return dotted.starts_with(key.substr(0, star)) && dotted.ends_with(key.substr(star + 1));
    return dotted.starts_with(key) && (dotted.size() == key.size() || dotted[key.size()] == '.');
  }
};

using ScopeRules = std::span<const ScopeRule>;

}  // namespace rectool
