#include "core/data/order/row_sample.h"

#include <algorithm>

#include "core/data/batch_builder.h"
#include "core/data/reading/spread_sample.h"

namespace rectool {

RowSample sample_rows(const Dataset& dataset, size_t max_rows) {
  constexpr size_t kValuesPerRow = 128;
  const size_t width = dataset.schema.sparse.size() + dataset.schema.dense_width();
  const size_t runs = max_rows * kValuesPerRow / std::max(width, kValuesPerRow) / SpreadSample::kRunLength;
  const auto sample = std::make_shared<SpreadSample>(
      take_spread_sample(dataset.files, dataset.reading, dataset.columns, std::max<size_t>(runs, 2)));

  auto data = std::make_shared<Dataset>(dataset);
  data->sample = sample;
  data->split = Split::kAll;
  data->cache = nullptr;
  std::vector<Record> records;
  for (const Block& run : sample->runs) records.insert(records.end(), run.records.begin(), run.records.end());
  RowSample rows{data, build_batch(*data, std::move(records)), {0}};

  size_t row = 0;
  size_t end = 0;
  for (Block& run : sample->runs) {
    end += run.records.size();
    run.records.clear();
    for (; row < rows.batch->rows && rows.batch->positions[row] < end; ++row)
      run.records.push_back(rows.batch->record_of(row));
    if (!run.records.empty()) rows.run_starts.push_back(row);
  }
  std::erase_if(sample->runs, [](const Block& run) { return run.records.empty(); });
  return rows;
}

}  // namespace rectool
