#include "core/data/events/tower_inputs.h"

#include "core/data/batch_builder.h"
#include "core/data/column_writer.h"
#include "core/data/events/descriptions.h"

namespace rectool {
namespace {

constexpr size_t kLatestEvents = 5;
constexpr size_t kHistorySlots = 2;

// Writes a batch from rows that have been decoded already, and from what the log adds to them.
class TowerBatchWriter {
 public:
  // The batch's rows are those of `decoded` with these numbers.
  TowerBatchWriter(const RowSpec& spec, const Source& source, const Batch& decoded, std::span<const uint32_t> numbers,
                   std::vector<uint32_t> places)
      : schema_(spec.schema),
        decoded_(decoded),
        numbers_(numbers),
        writer_(spec, empty_contents(source, numbers.size(), std::move(places)), keys_),
        columns_(writer_, 0, numbers.size()) {}

  // Gives each row the keys that list_keys(row, add) names.
  template <class ListKeys>
  void write_slot(size_t slot, const ListKeys& list_keys) {
    for (size_t row = 0; row < numbers_.size(); ++row) {
      list_keys(row, [&](Key key) { require(columns_.add_key(slot, key)); });
      columns_.end_keys(row, slot);
    }
  }

  void copy_slots(size_t count) {
    for (size_t slot = 0; slot < count; ++slot) {
      const SlotEntries& entries = decoded_->sparse[slot];
      const std::vector<Key>& keys = decoded_->keys[schema_.sparse[slot].table];
      write_slot(slot, [&](size_t row, const auto& add) {
        for (size_t entry = entries.start(numbers_[row]); entry < entries.start(numbers_[row] + 1); ++entry) {
          add(keys[entries.indices[entry]]);
          if (!entries.values.empty()) require(columns_.add_key_weight(slot, entries.values[entry]));
        }
      });
    }
  }

  // The popularity is the last dense slot.
  void write_numbers(size_t row, const Histories::Popularity& popularity) {
    const float* const own = &decoded_->dense[numbers_[row] * schema_.dense_width()];
    const DenseSlot& last = schema_.dense.back();
    require(columns_.set_numbers(row, [&](size_t column) {
      return column < last.column ? own[column] : last.transform(static_cast<float>(popularity[column - last.column]));
    }));
  }

  Batch finish(const KeySets& earlier) {
    columns_.finish();
    return writer_.finish(earlier);
  }

 private:
  static Recycler<BatchContents>::Handle empty_contents(const Source& source, size_t rows,
                                                        std::vector<uint32_t> places) {
    Recycler<BatchContents>::Handle contents = Recycler<BatchContents>().take();
    contents->records.assign(rows, {.source = &source});
    contents->step_places = std::move(places);
    return contents;
  }

  static void require(bool is_valid) {
    if (!is_valid) throw std::logic_error("a value that was valid has been refused");
  }

  const Schema& schema_;
  const Batch& decoded_;
  std::span<const uint32_t> numbers_;
  RowWriter::KeyLists keys_;
  RowWriter writer_;
  ColumnWriter columns_;
};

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
  TowerBatchWriter writer(spec_, source_, items_, items, {items.begin(), items.end()});
  writer.copy_slots(spec_.schema.sparse.size());
  for (size_t row = 0; row < items.size(); ++row) writer.write_numbers(row, histories.popularity(items[row], moment));
  return writer.finish({});
}

Batch TowerInputs::of_users(std::span<const UserState> users, size_t longest, const KeySets& earlier) const {
  std::vector<uint32_t> numbers;
  std::vector<uint32_t> places;
  for (const UserState& state : users) {
    numbers.push_back(state.user);
    places.push_back(state.place);
  }
  TowerBatchWriter writer(spec_, source_, users_, numbers, std::move(places));
  size_t slot = spec_.schema.sparse.size() - kHistorySlots;
  writer.copy_slots(slot);
  for (const size_t length : {longest, kLatestEvents}) {
    writer.write_slot(slot++, [&](size_t row, const auto& add) {
      const std::span<const Visit> history = users[row].history;
      for (const Visit& visit : history.last(std::min(length, history.size()))) add(item_keys_[visit.item]);
    });
  }
  for (size_t row = 0; row < users.size(); ++row) writer.write_numbers(row, {});
  return writer.finish(earlier);
}

}  // namespace rectool
