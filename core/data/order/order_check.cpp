#include "core/data/order/order_check.h"

#include <functional>

#include "core/data/order/window_reader.h"
#include "core/data/reading/spread_sample.h"
#include "core/data/values/moments.h"

namespace rectool {
namespace {

// Features drift in any log, and the rows of a session share many. Only a file that is sorted or partitioned by a
// feature has more of its variance than this between the runs.
constexpr double kFeatureShareBetweenRuns = 0.25;
// The label is judged more finely, since any trend in it bends the calibration. Chance gives ratios near 1.
constexpr double kLabelRatioOfRuns = 2;
constexpr double kLabelRatioOfParts = 6;
constexpr size_t kParts = 8;

struct VarianceSplit {
  double between = 0;  // mean squares
  double within = 0;
  double total = 0;

  bool is_constant() const { return total <= 0; }
  bool exceeds(double ratio) const { return between > ratio * within; }
  double share_between() const { return 1 - within / total; }
};

// Analyses the variance of the rows' values over so many parts of the sample, each of whole runs.
VarianceSplit split_variance(const RowSample& sample, size_t parts, const std::function<double(size_t)>& value_of) {
  // Measured from the first value, a constant column has exactly no variance.
  const double origin = value_of(0);
  Moments all;
  double within = 0;
  for (size_t part = 0; part < parts; ++part) {
    Moments values;
    const size_t end = sample.run_starts[sample.runs() * (part + 1) / parts];
    for (size_t row = sample.run_starts[sample.runs() * part / parts]; row < end; ++row)
      values.add(value_of(row) - origin);
    all.merge(values);
    within += values.scatter();
  }
  const auto count = static_cast<double>(parts);
  return {(all.scatter() - within) / (count - 1), within / std::max(all.count - count, 1.0), all.variance()};
}

bool is_in_time_order(const RowSample& sample) {
  const std::vector<double>& times = sample.batch->times;
  const size_t half = times.size() / 2;
  size_t rising = 0;
  for (size_t row = 0; row < half; ++row) rising += times[row] < times[row + half] ? 1 : 0;
  return half > 0 && 20 * rising >= 19 * half;
}

}  // namespace

std::optional<std::string> find_ordered_column(const RowSample& sample) {
  const SpreadSample& records = *sample.data->sample;
  const bool fits_window = records.total_records.value_or(UINT64_MAX) <= Window::kRecords;
  if (fits_window || sample.runs() < 2 || is_in_time_order(sample)) return std::nullopt;

  // Of a compressed file only the start has been seen. What is constant there may well be what it is sorted by.
  const bool may_change_later = !records.has_seen_ends;
  const Schema& schema = sample.data->schema;
  const BatchContents& batch = *sample.batch;
  const auto is_ordered = [&](const std::function<double(size_t)>& value_of) {
    const VarianceSplit runs = split_variance(sample, sample.runs(), value_of);
    return runs.is_constant() ? may_change_later && value_of(0) != 0 : runs.share_between() > kFeatureShareBetweenRuns;
  };
  for (size_t slot = 0; slot < schema.sparse.size(); ++slot) {
    const SlotEntries& entries = batch.sparse[slot];
    const std::vector<Key>& keys = batch.keys[schema.sparse[slot].table];
    const auto value_of = [&](size_t row) {
      const size_t first = entries.start(row);
      return first == entries.start(row + 1) ? 0 : unit_interval(substream(0, keys[entries.indices[first]]));
    };
    if (is_ordered(value_of)) return schema.sparse[slot].name;
  }
  for (const DenseSlot& slot : schema.dense) {
    if (is_ordered([&](size_t row) { return batch.dense[row * schema.dense_width() + slot.column]; })) return slot.name;
  }
  // The labels come last, since an order by any useful feature shows in them too.
  for (size_t label = 0; label < schema.labels.size(); ++label) {
    const auto value_of = [&](size_t row) { return batch.labels[label][row]; };
    const VarianceSplit runs = split_variance(sample, sample.runs(), value_of);
    const VarianceSplit parts = split_variance(sample, std::min(kParts, sample.runs()), value_of);
    if (runs.is_constant() ? may_change_later : runs.exceeds(kLabelRatioOfRuns) || parts.exceeds(kLabelRatioOfParts))
      return schema.labels[label].name;
  }
  return std::nullopt;
}

}  // namespace rectool
