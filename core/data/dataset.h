#pragma once

#include <memory>

#include "core/data/data_config.h"
#include "core/data/row_spec.h"
#include "core/data/split/holdout.h"
#include "core/data/values/labels.h"

namespace rectool {

// Describes which side of the holdout a dataset is.
enum class Split { kAll, kTrain, kHoldout };

struct BlockIndex;
class CacheDirectory;
class ShuffledCopy;
struct SpreadSample;

// Files, and all that is needed to turn their records into rows. Shared, and constant once opened.
struct Dataset : RowSpec {
  using RowSpec::RowSpec;

  DataFiles files;
  // If the files are one worker's share, these give their places among all the files.
  size_t first_file = 0;
  size_t file_stride = 1;
  ReadOptions reading;
  std::string format_description;  // of the first file
  BadRowPolicy bad_rows;
  bool keeps_format_1_windows = false;
  Split split = Split::kAll;
  std::shared_ptr<const Holdout> holdout;
  std::shared_ptr<const SpreadSample> sample;    // If there is one, it is read in place of the files.
  std::shared_ptr<const ShuffledCopy> shuffled;  // A shuffled pass reads this in place of the files.
  std::shared_ptr<const BlockIndex> index;       // With one, a worker can read only its own blocks.
  std::shared_ptr<CacheDirectory> cache;         // It may be null, and must be if any column is kept.

  // The first rows fix these, so a mixture is caught at the same line however the rows are divided among workers.
  std::vector<LabelStyles> label_styles;
  // The names that no record has. Only formats without a header can have any.
  std::vector<Column> absent;
  Names names_seen;
  Names shadowed;  // the columns of side files that are not used, since the first file has its own of those names

  // Limits what is read of a columnar file to `columns`, and to what the added columns are made from.
  void name_wanted_columns();
  bool includes(size_t file, uint64_t record) const {
    return split == Split::kAll ||
           holdout->contains(first_file + file * file_stride, record) == (split == Split::kHoldout);
  }
  SplitName split_name() const;
};

using DatasetPtr = std::shared_ptr<const Dataset>;

struct DatasetOptions {
  bool labelled = true;
  Names kept;
  bool keep_raw_values = false;     // whether batches have their `raw_values`
  double negative_sample_rate = 1;  // of these files; their negatives are weighted to undo it
  std::shared_ptr<CacheDirectory> cache;
  bool is_training_data = false;
  std::shared_ptr<const PastRows> past;
};

// Lists the files and reads until every name has been met and every label's spelling is known: usually a few rows.
DatasetPtr open_dataset(const std::vector<Path>& patterns, const DataConfig& config,
                        const DatasetOptions& options = {});

// The dataset must have been opened without a time, and with the same `kept` columns.
DatasetPtr with_time_if_present(const DatasetPtr& data, const std::string& time, const Names& kept);
DatasetPtr split_of(const Dataset& whole, Split split, std::shared_ptr<const Holdout> holdout);
DatasetPtr every_nth_file(const Dataset& whole, size_t first, size_t stride);

// Gives text such as "slot 'tag' is in no row of ...", with advice.
std::string describe_absent(const Dataset& dataset, const Column& column);

}  // namespace rectool
