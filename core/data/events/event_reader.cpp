#include "core/data/events/event_reader.h"

#include "core/data/batch_builder.h"
#include "core/data/batch_stream.h"
#include "core/data/order/block_jobs.h"

namespace rectool {
namespace {

// Events are numbered with 32 bits.
constexpr size_t kMaxEvents = 2'000'000'000;

class EventCollector {
 public:
  EventCollector(const Dataset& data, const Holdout* holdout) : data_(data), holdout_(holdout) {}

  void add(const Block& block, const Batch& batch) {
    if (!batch->problems.empty() && first_problem_.empty()) first_problem_ = batch->problems.front().describe();
    if (!first_problem_.empty() && !data_.bad_rows.skip) throw DataError("{}", first_problem_);
    bad_rows_ += batch->skipped();
    for (size_t row = 0; row < batch->rows; ++row) add_row(block, batch, row);
    if (log_.events.size() > kMaxEvents)
      throw DataError("{}: more than the limit of {}", block.source->name, count_of(kMaxEvents, "event"));
  }

  EventLog finish(Log& log) {
    log_.skipped = bad_rows_ + rows_without_id_;
    const uint64_t read = log_.events.size() + log_.skipped;
    if (bad_rows_ > 0 && too_many_skipped(data_.bad_rows, bad_rows_, read, true))
      fail_on_skipped(data_.bad_rows, bad_rows_, read, first_problem_);
    warn_of_skipped(log, bad_rows_, read, first_problem_);
    if (rows_without_id_ > 0) {
      log.warn("rows_without_id", "skipped {} of {}, which lack {} or {}; the first is at {}",
               with_commas(rows_without_id_), count_of(read, "row"), quote(data_.schema.id_column(Side::kUser)),
               quote(data_.schema.id_column(Side::kItem)), first_without_id_);
    }
    if (log_.events.empty()) throw DataError("{}: holds no events", shown(data_.files.front()));
    if (holdout_ != nullptr) log_.holdout = holdout_->name;
    return std::move(log_);
  }

 private:
  bool has_id(const Batch& batch, size_t row, Side side) const {
    const SlotEntries& ids = batch->sparse[id_slot(side)];
    const size_t count = ids.start(row + 1) - ids.start(row);
    if (count <= 1) return count == 1;
    throw DataError("{}: {} has {}\n  an event has one user and one item, so give each its own row",
                    batch->record_of(row).place(), quote(data_.schema.id_column(side)), count_of(count, "value"));
  }

  uint32_t number_of(const Batch& batch, size_t row, Side side) {
    const size_t slot = id_slot(side);
    const SlotEntries& ids = batch->sparse[slot];
    return log_.of(side).add(batch->keys[slot][ids.indices[ids.start(row)]],
                             batch->kept[batch->positions[row] * kSides.size() + slot]);
  }

  void add_row(const Block& block, const Batch& batch, size_t row) {
    if (!has_id(batch, row, Side::kUser) || !has_id(batch, row, Side::kItem)) {
      if (rows_without_id_++ == 0) first_without_id_ = batch->record_of(row).place();
      return;
    }
    const bool is_held_out =
        holdout_ != nullptr && holdout_->contains(block.file, block.first_record + batch->positions[row]);
    double time = kNoTime;
    if (!batch->times.empty()) time = batch->times[row];
    log_.events.push_back({.user = number_of(batch, row, Side::kUser),
                           .item = number_of(batch, row, Side::kItem),
                           .time = time,
                           .weight = batch->weights[row],
                           .role = is_held_out ? EventRole::kHeldOut : EventRole::kTrained});
  }

  const Dataset& data_;
  const Holdout* holdout_;
  EventLog log_;
  uint64_t bad_rows_ = 0;
  uint64_t rows_without_id_ = 0;
  std::string first_problem_;
  std::string first_without_id_;
};

}  // namespace

DatasetPtr open_events(const std::vector<Path>& patterns, const DataConfig& config) {
  DataConfig events = config;
  Schema& schema = events.schema;
  schema.sparse.resize(kSides.size());
  schema.tables.resize(kSides.size());
  schema.dense.clear();
  schema.joins.clear();
  events.reading.added = nullptr;
  DatasetPtr data = open_dataset(patterns, events, {.kept = schema.tables});
  if (!data->absent.empty()) throw DataError("{}", describe_absent(*data, data->absent.front()));
  return data;
}

DatasetPtr open_other_events(const std::vector<Path>& patterns, DataConfig config) {
  config.schema.weight.reset();
  const std::optional<std::string> time = std::exchange(config.schema.time, std::nullopt);
  const DatasetPtr data = open_events(patterns, config);
  return time ? with_time_if_present(data, *time, data->schema.tables) : data;
}

EventLog read_events(const DatasetPtr& data, const Holdout* holdout, ThreadPool& pool, Log& log) {
  EventCollector collector(*data, holdout);
  map_blocks(
      data, pool, [](const Dataset& dataset, const Block& block) { return build_batch(dataset, block.records); },
      [&](const Block& block, const Batch& batch) { collector.add(block, batch); });
  return collector.finish(log);
}

}  // namespace rectool
