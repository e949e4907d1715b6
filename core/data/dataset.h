#pragma once

#include <memory>

#include "core/data/columns.h"
#include "core/data/data_config.h"
#include "core/data/text/values.h"

namespace rectool {

// Which side of the holdout a dataset is.
enum class Split { kAll, kTrain, kHoldout };

class CacheDirectory;

// Says which keys may have a row. Any number of threads may call it.
class KeyFilter {
 public:
  KeyFilter() = default;
  KeyFilter(const KeyFilter&) = delete;
  KeyFilter& operator=(const KeyFilter&) = delete;
  virtual ~KeyFilter() = default;

  virtual std::vector<bool> admits(size_t table, std::span<const Key> keys) const = 0;
};

// Files, and all that is needed to turn their records into rows. Shared, and constant once opened.
struct Dataset {
  DataFiles files;
  // Their places among all the files, if they are one worker's share.
  size_t first_file = 0;
  size_t file_stride = 1;
  TextOptions text;
  Schema schema;
  bool labelled = true;
  bool keep_raw_values = false;
  bool profiled = false;  // whether batches have their `unknown_names`, `missing_by_row` and `largest_id`s
  Columns columns;
  BadRowPolicy bad_rows;
  Split split = Split::kAll;
  double holdout = 0;
  float negative_weight = 1;  // how many rows a negative one stands for, where they were down-sampled

  std::shared_ptr<CacheDirectory> cache;    // null for none; not with kept columns
  std::shared_ptr<const KeyFilter> filter;  // the keys that it refuses read as zeros

  // Fixed by the first rows, so that a mixture is caught at the same line however the rows are dealt out.
  std::vector<LabelStyles> label_styles;
  // The names that no record has. Only formats without a header can have any.
  std::vector<Column> absent;
  Names names_seen;

  // Depends on the record's place alone, so the holdout is the same for every seed and epoch.
  bool includes(size_t file, uint64_t record) const;
};

using DatasetPtr = std::shared_ptr<const Dataset>;

struct DatasetOptions {
  bool labelled = true;
  Names kept;
  bool keep_raw_values = false;     // whether batches have their `raw_values`
  double negative_sample_rate = 1;  // of these files; their negatives are weighted to undo it
  std::shared_ptr<CacheDirectory> cache;
};

// Lists the files and reads until every name has been met and every label's spelling is known: usually a few rows.
DatasetPtr open_dataset(const std::vector<Path>& patterns, const DataConfig& config,
                        const DatasetOptions& options = {});

DatasetPtr split_of(const Dataset& whole, Split split, double holdout);
DatasetPtr every_nth_file(const Dataset& whole, size_t first, size_t stride);

// "slot 'tag' is in no row of ...", with advice.
std::string describe_absent(const Dataset& dataset, const Column& column);

}  // namespace rectool
