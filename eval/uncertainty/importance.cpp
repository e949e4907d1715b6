#include "eval/uncertainty/importance.h"

#include <map>
#include <set>
#include "core/data/events/tower_inputs.h"

namespace rectool {
namespace {

std::string column_behind(const Schema& schema, size_t slot) {
  const SparseSlot& leader = schema.sparse[schema.leader_of(slot)];
  if (schema.is_retrieval && leader.name == HistorySlots(schema).latest) return HistorySlots(schema).history;
  return leader.time_feature ? leader.time_feature->column : leader.name;
}

std::vector<ColumnGroup> single_columns(const Schema& schema) {
  std::vector<ColumnGroup> columns;
  std::map<std::string, size_t> places;
  const auto add = [&](const std::string& column, const std::string& slot) {
    const auto [place, is_new] = places.emplace(column, columns.size());
    if (is_new) columns.push_back({column});
    columns[place->second].slots.push_back(slot);
  };
  for (size_t slot = 0; slot < schema.sparse.size(); ++slot) add(column_behind(schema, slot), schema.sparse[slot].name);
  for (const DenseSlot& slot : schema.dense) add(slot.name, slot.name);
  return columns;
}

}  // namespace

std::vector<ColumnGroup> column_groups(const Schema& schema, const Names& lists) {
  std::vector<ColumnGroup> columns = single_columns(schema);
  const Names names = names_of(columns);
  std::vector<ColumnGroup> groups;
  std::set<std::string> grouped;
  for (const std::string& list : lists) {
    ColumnGroup& group = groups.emplace_back(ColumnGroup{list});
    for_each_piece(list, ",", [&](std::string_view piece) {
      const std::string name(trim(piece));
      const std::optional<size_t> column = find_named(columns, name);
      if (!column) {
        throw ConfigError("--group: the model has no column {}{}\n  it has {}", quote(name), suggestion(name, names),
                          list_names(names));
      }
      std::ranges::copy(columns[*column].slots, std::back_inserter(group.slots));
      grouped.insert(name);
    });
  }
  std::ranges::copy_if(columns, std::back_inserter(groups),
                       [&](const ColumnGroup& column) { return !grouped.contains(column.name); });
  return groups;
}

std::vector<ColumnImportance> measure_importance(const std::vector<ColumnGroup>& groups, const Monitor& monitor,
                                                 const MeasurePermuted& measure, Log& log) {
  // On little data, several permutations narrow the intervals, and they are cheap.
  constexpr uint64_t kRowsForOnePermutation = 100'000;
  constexpr uint64_t kMaxPermutations = 5;
  const FoldedMetrics intact = measure({}, 0);
  const auto monitored = std::ranges::find(intact.all, monitor.key, &MetricValue::key);
  if (monitored == intact.all.end())
    throw ConfigError("--importance needs a metric that has a better and a worse\n  name one with --set eval.metrics");
  if (!monitored->value)
    throw DataError("--importance: {} is undefined on this data ({})", printable(monitor.key), monitored->reason);
  const std::vector before(std::clamp<uint64_t>(kRowsForOnePermutation / intact.rows, 1, kMaxPermutations), intact);

  std::vector<ColumnImportance> result;
  for (const ColumnGroup& group : groups) {
    log.info("permuting {} ({} of {})", quote(group.name), result.size() + 1, groups.size());
    std::vector<FoldedMetrics> after;
    while (after.size() < before.size())
      after.push_back(measure(group.slots, substream(hash_text(group.name), after.size())));
    const Difference drop = (monitor.higher_is_better ? differences(after, before, Repeats::kPermutations)
                                                      : differences(before, after, Repeats::kPermutations))
                                .at(monitored - intact.all.begin());
    result.push_back({group.name, *drop.value(), drop.interval});
  }
  std::ranges::stable_sort(result, std::greater(), &ColumnImportance::drop);
  return result;
}

}  // namespace rectool
