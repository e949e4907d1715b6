#include "core/data/events/tower_inputs.h"

#include "core/data/batch_builder.h"
#include "core/data/events/descriptions.h"
#include "core/data/row_copier.h"

namespace rectool {
namespace {

constexpr size_t kLatestEvents = 5;
constexpr size_t kHistorySlots = 2;

// Copies the first slots of the decoded users or items that have these numbers.
void copy_slots(size_t count, const Batch& decoded, std::span<const uint32_t> numbers,
                const SlotPermutation& permutation, RowCopier& copier) {
  for (size_t slot = 0; slot < count; ++slot)
    copier.copy_slot(slot, [&](size_t row) { return RowOf{&*decoded, permutation.row_for_slot(slot, numbers[row])}; });
}

// The popularity is the last dense slot.
void write_numbers(size_t row, const Schema& schema, const Batch& decoded, uint32_t number,
                   const SlotPermutation& permutation, const Histories::Popularity& popularity, RowCopier& copier) {
  const DenseSlot& last = schema.dense.back();
  copier.write_numbers(row, [&](size_t column) {
    return column < last.column ? RowOf{&*decoded, permutation.row_for_number(column, number)}.number(column, schema)
                                : last.transform(static_cast<float>(popularity[column - last.column]));
  });
}

}  // namespace

HistorySlots::HistorySlots(const Schema& schema)
    : history(schema.id_column(Side::kItem) + "_history"),
      latest(schema.id_column(Side::kItem) + "_latest"),
      popularity(schema.id_column(Side::kItem) + "_counts") {}

Schema with_history_slots(Schema schema, size_t longest) {
  const HistorySlots names(schema);
  for (const std::string& name : {names.history, names.latest, names.popularity}) {
    if (find_named(schema.sparse, name) || find_named(schema.dense, name))
      throw ConfigError("the model has a slot {} of its own\n  rename that column, or ignore it", quote(name));
  }
  for (const std::string& name : {names.history, names.latest})
    schema.sparse.push_back({.name = name,
                             .table = id_slot(Side::kItem),
                             .separator = "|",
                             .side = Side::kUser,
                             .sequence = name == names.history ? longest : kLatestEvents});
  schema.dense.push_back({.name = names.popularity,
                          .dim = Histories::Popularity().size(),
                          .column = schema.dense_width(),
                          .log1p = true,
                          .side = Side::kItem});
  schema.joins.clear();
  return schema;
}

TowerInputs::TowerInputs(const DataConfig& config, const EventLog& log)
    : log_(log),
      spec_(with_history_slots(config.schema), false, {}),
      users_(decode(Side::kUser, config)),
      items_(decode(Side::kItem, config)) {
  for (uint32_t item = 0; item < log.items.size(); ++item) item_keys_.push_back(log.items.key(item));
}

// The batch's records do not outlive this call, and are not looked at again.
Batch TowerInputs::decode(Side side, const DataConfig& config) const {
  Block block = records_of(log_.of(side), side, config);
  Batch batch = build_batch(spec_, std::move(block.records));
  if (batch->problems.empty()) return batch;
  Problem problem = batch->problems.front();
  problem.message =
      fmt::format("{} {}: {}", printable(config.schema.id_column(side)), quote(problem.record.text), problem.message);
  throw DataError("{}", problem.describe());
}

// An item's place is its number, so that every worker drops the same parts of it.
Batch TowerInputs::of_items(std::span<const uint32_t> items, const Histories& histories, uint32_t moment) const {
  RowCopier copier(spec_, source_, items.size(), {items.begin(), items.end()});
  copy_slots(schema().sparse.size(), items_, items, of_items_, copier);
  for (size_t row = 0; row < items.size(); ++row) {
    const uint32_t counted = of_items_.row_for_number(schema().dense.back().column, items[row]);
    write_numbers(row, schema(), items_, items[row], of_items_, histories.popularity(counted, moment), copier);
  }
  return copier.finish();
}

Batch TowerInputs::of_users(std::span<const UserState> users, size_t longest, const KeySets& earlier) const {
  std::vector<uint32_t> numbers;
  std::vector<uint32_t> places;
  for (const UserState& state : users) {
    numbers.push_back(state.user);
    places.push_back(state.place);
  }
  RowCopier copier(spec_, source_, users.size(), std::move(places));
  size_t slot = schema().sparse.size() - kHistorySlots;
  copy_slots(slot, users_, numbers, of_users_, copier);
  for (const size_t length : {longest, kLatestEvents}) {
    copier.write_slot(slot, [&](size_t row, const auto& add) {
      const uint32_t donor = of_users_.row_for_slot(slot, numbers[row]);
      const std::span<const Visit> history = donor == numbers[row] ? users[row].history : donors_->of(donor);
      for (const Visit& visit : history.last(std::min(length, history.size()))) add(item_keys_[visit.item]);
    });
    ++slot;
  }
  for (size_t row = 0; row < users.size(); ++row)
    write_numbers(row, schema(), users_, numbers[row], of_users_, {}, copier);
  return copier.finish(earlier);
}

void TowerInputs::permute(const Names& slots, const Histories& histories, uint64_t seed) {
  of_users_ = {schema(), slots, log_.users.size(), substream(seed, 0)};
  of_items_ = {schema(), slots, log_.items.size(), substream(seed, 1)};
  donors_ = &histories;
}

}  // namespace rectool
