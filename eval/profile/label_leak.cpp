#include "eval/profile/label_leak.h"

#include <algorithm>
#include <cmath>

#include "eval/metrics/health.h"
#include "eval/metrics/metric.h"

namespace rectool {
namespace {

// Fewer rows than this can show any pattern by chance.
constexpr double kRowsToJudge = 100;
constexpr double kRowsOfEachClass = 10;
// A feature gives a label away if it leaves less than this of its variance, or of its ranking, unexplained.
constexpr double kUnexplained = 0.02;

// It judges by the rows that share a key. Keys that occur once say nothing, so an id column is not a leak.
bool keys_leak_label(const SlotProfile& slot, size_t label) {
  Moments repeated;
  double all = 0;
  double within = 0;
  for (size_t number = 0; number < slot.keys.size(); ++number) {
    const Moments& key = slot.keys.tally(number, label).label;
    all += key.count;
    if (key.count < 2) continue;
    repeated.merge(key);
    within += key.scatter() * key.count / (key.count - 1);
  }
  return repeated.count >= std::max(kRowsToJudge, all / 2) && repeated.scatter() >= kRowsOfEachClass / 2 &&
         within < kUnexplained * repeated.scatter();
}

// As the time of a purchase does, which only buyers have.
bool presence_leaks_label(const Moments& present, const Moments& all) {
  const Moments absent{all.count - present.count, all.sum - present.sum, all.squares - present.squares};
  return all.count >= kRowsToJudge && std::min(present.count, absent.count) >= kRowsOfEachClass &&
         present.scatter() + absent.scatter() < kUnexplained * all.scatter();
}

// For two classes it judges by the AUC of the value alone, and otherwise by its correlation.
bool number_leaks_label(const std::vector<std::pair<float, float>>& rows, bool binary) {
  Moments values;
  Moments labels;
  double products = 0;
  for (const auto& [value, label] : rows) {
    values.add(value);
    labels.add(label);
    products += double{value} * label;
  }
  if (labels.count < kRowsToJudge) return false;
  if (!binary) {
    const double covariance = products - values.sum * labels.sum / labels.count;
    return values.scatter() > 0 && labels.scatter() > 0 &&
           covariance * covariance > (1 - kUnexplained / 4) * values.scatter() * labels.scatter();
  }
  const double negatives = labels.count - labels.sum;
  if (std::min(labels.sum, negatives) < kRowsOfEachClass) return false;
  std::vector<ScoredRow> ranked;
  for (const auto& [value, label] : rows) ranked.push_back({value, label > 0 ? 1.0F : -1.0F});
  return std::abs(2 * *area_under_roc(ranked) - 1) > 1 - kUnexplained / 2;
}

bool leaks_label(const DataProfile& profile, const Column& column, size_t label) {
  const Schema& schema = profile.schema();
  if (column.role == Role::kSparse) {
    const SlotProfile& slot = profile.slots[column.index];
    return keys_leak_label(slot, label) || presence_leaks_label(slot.when_present[label], profile.labels[label]);
  }
  if (column.role != Role::kDense) return false;
  const DenseSlot& slot = schema.dense[column.index];
  for (size_t place = slot.column; place < slot.column + slot.dim; ++place) {
    std::vector<std::pair<float, float>> rows;
    for (const std::vector<float>& row : profile.sampled_rows)
      rows.emplace_back(row[place], row[schema.dense_width() + label]);
    if (number_leaks_label(rows, schema.labels[label].kind == LabelKind::kBinary)) return true;
  }
  return false;
}

}  // namespace

void warn_of_label_leaks(const DataProfile& profile, Log& log) {
  const std::vector<Label>& labels = profile.schema().labels;
  for (const ColumnProfile& found : profile.columns) {
    for (size_t label = 0; label < labels.size(); ++label) {
      if (found.rows == 0 || !leaks_label(profile, found.column, label)) continue;
      log.warn(
          "label_leak",
          "{} alone tells label {} almost perfectly; unless it is known when predicting, leave it out with --ignore",
          describe(found.column), quote(labels[label].name));
    }
  }
}

}  // namespace rectool
