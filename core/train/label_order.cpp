#include "core/train/label_order.h"

#include "core/data/batch_builder.h"
#include "core/data/reading/record_reader.h"

namespace rectool {

// Real logs have a few conversions without a click, so only their outnumbering the clicks without one is refused.
void require_click_before_conversion(const Dataset& data) {
  constexpr uint64_t kRowsCompared = 20'000;
  constexpr uint64_t kMinToJudge = 5;
  uint64_t only_first = 0;
  uint64_t only_second = 0;
  RecordReader reader(data.files, data.reading);
  for (uint64_t rows = 0; rows < kRowsCompared && reader.can_look_further();) {
    const std::shared_ptr<const Block> block = reader.next();
    if (!block) break;
    const Batch batch = build_batch(data, block->records);
    for (size_t row = 0; row < batch->rows; ++row) {
      only_first += batch->labels[0][row] > batch->labels[1][row] ? 1 : 0;
      only_second += batch->labels[0][row] < batch->labels[1][row] ? 1 : 0;
    }
    rows += block->records.size();
  }
  if (only_second < kMinToJudge || only_second <= only_first) return;
  const std::string first = quote(data.schema.labels[0].name);
  const std::string second = quote(data.schema.labels[1].name);
  throw ConfigError(
      "data.label: esmm takes {0} for the click and {1} for the conversion, but {2} have {1} without {0}, and {3} the "
      "reverse\n  give the click first; if neither needs the other, use mmoe",
      first, second, count_of(only_second, "row"), with_commas(only_first));
}

}  // namespace rectool
