#include "net/params/geo_merge.h"

#include <cmath>

namespace rectool {
namespace {

// In the end the replicas move by `gain` times the mean. The form is Nesterov's: they start their next period from
// where the momentum is taking them.
void merge_values(std::span<float> sums, float* velocity, float workers, float gain) {
  const float decay = 1 - 1 / gain;
  for (size_t i = 0; i < sums.size(); ++i) {
    const float mean = sums[i] / workers;
    velocity[i] = decay * velocity[i] + mean;
    sums[i] = mean + decay * velocity[i];
  }
}

}  // namespace

GeoMerge::GeoMerge(const Layout& layout, DenseRange range) : layout_(layout), range_(range) {
  require_dense_memory(range.count, 3);  // the velocity, the sum, and its message
  dense_velocity_.resize(range.count);
  for (const TableLayout& table : layout.tables)
    row_velocities_.emplace_back(TableLayout{table.name, {{.dim = table.width()}}}, 0, 0, layout.tables.size());
}

void GeoMerge::merge(ChangeSum& sum, uint32_t workers, uint64_t step) {
  if (workers == 0) return;
  const auto count = static_cast<float>(workers);
  for (const DenseParameter& parameter : layout_.dense) {
    const DenseRange part = range_.overlap(parameter);
    merge_values(std::span(sum.dense).subspan(part.first, part.count), dense_velocity_.data() + part.first, count,
                 parameter.role == ParameterRole::kStatistic ? 1 : std::sqrt(count));
  }
  for (size_t table = 0; table < sum.keys.size(); ++table) {
    const Matrix rows = sum.rows.gradients(table);
    found_.resize(rows.rows);
    row_velocities_[table].locate(sum.keys[table], true, found_);
    for (size_t row = 0; row < rows.rows; ++row) {
      const auto touched = static_cast<float>(sum.counts[sum.rows.first_row(table) + row]);
      merge_values({rows.row(row), rows.cols}, found_[row], touched, touched);
      Table::header(found_[row]).step = step;
    }
  }
}

}  // namespace rectool
