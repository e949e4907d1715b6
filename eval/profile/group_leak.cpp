#include "eval/profile/group_leak.h"

#include <algorithm>
#include <cmath>

#include "core/data/infer/name_hints.h"
#include "core/data/values/moments.h"

namespace rectool {
namespace {

constexpr double kMinGroups = 20;
constexpr size_t kMinRuns = 10;
// This share of the label's variance must lie between the groups, beyond what chance puts there.
constexpr double kMinShareBetween = 0.03;

struct SampledGroup {
  Moments labels;
  size_t first_run = 0;
  size_t last_run = 0;
};

// Gives the slot's keys that have several rows, or nothing if it has lists.
std::vector<SampledGroup> groups_of(const RowSample& sample, size_t slot) {
  const BatchContents& batch = *sample.batch;
  const SlotEntries& entries = batch.sparse[slot];
  std::vector<SampledGroup> groups(batch.keys[sample.data->schema.sparse[slot].table].size());
  for (size_t run = 0; run < sample.runs(); ++run) {
    for (size_t row = sample.run_starts[run]; row < sample.run_starts[run + 1]; ++row) {
      const size_t keys = entries.start(row + 1) - entries.start(row);
      if (keys > 1) return {};
      if (keys == 0) continue;
      SampledGroup& group = groups[entries.indices[entries.start(row)]];
      if (group.labels.count == 0) group.first_run = run;
      group.last_run = run;
      group.labels.add(batch.labels.front()[row]);
    }
  }
  std::erase_if(groups, [](const SampledGroup& group) { return group.labels.count < 2; });
  return groups;
}

bool leaks(const std::vector<SampledGroup>& groups, size_t runs, const NameHints& name) {
  const auto count = static_cast<double>(groups.size());
  Moments all;
  double within = 0;
  double local = 0;
  for (const SampledGroup& group : groups) {
    all.merge(group.labels);
    within += group.labels.scatter();
    local += group.last_run - group.first_run <= std::max<size_t>(runs / 20, 1) ? 1 : 0;
  }
  if (count < kMinGroups || all.variance() == 0) return false;
  const double freedom = all.count - count;
  const double share_between = 1 - within / freedom / all.variance();
  const double chance = 3 * std::sqrt(2 * count / freedom / all.count);
  const bool is_short_lived = name.session || (runs >= kMinRuns && local > 0.9 * count);
  return is_short_lived && share_between > kMinShareBetween + chance;
}

}  // namespace

void warn_of_group_leaks(const RowSample& sample, const DataConfig& config, Log& log) {
  if (config.holdout == 0 || config.holdout_by.kind != HoldoutRule::Kind::kRandom) return;
  const std::vector<SparseSlot>& slots = sample.data->schema.sparse;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const std::string& name = slots[slot].name;
    // A file that is sorted by user looks the same, but its users do come again.
    const NameHints hints(name);
    if (hints.lasting || name == config.schema.user || slots[slot].time_feature ||
        !leaks(groups_of(sample, slot), sample.runs(), hints))
      continue;
    log.warn("group_leak",
             "rows with one value of {} have similar labels, and a random holdout splits them; if new data has new "
             "values there, validation flatters the model, so set data.holdout_by to {{group: {}}}",
             quote(name), printable(name));
  }
}

}  // namespace rectool
