#pragma once

#include <limits>

#include "core/data/batch_stream.h"
#include "core/data/key_sample.h"
#include "core/data/values/moments.h"

namespace rectool {

// Describes what `check-data` learns of one slot or label.
struct ColumnProfile {
  Column column;
  uint64_t rows = 0;    // valid rows that have a value
  uint64_t values = 0;  // in those rows
  uint64_t errors = 0;  // rows rejected because of it

  // These fields are for columns of numbers.
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  double sum = 0;
  bool varies = false;            // from row to row
  std::vector<uint64_t> classes;  // of a label that has them: rows by class

  void note(double value);
};

struct KeyFacts {
  Moments label;
  bool trains = false;  // kept with the key's first label
};

// What `check-data` learns of a sparse slot's keys. For a hashed slot they are the values' whole hashes, and not their
// buckets.
struct SlotProfile {
  KeySample<KeyFacts> keys;           // the labels of each key's rows
  std::vector<Moments> when_present;  // the labels of the rows that have any
  KeySample<> validation_keys;        // as the table has them; how often each comes
  Names first_values;
  uint64_t max_per_row = 0;
};

struct DataErrorReport {
  std::string file;
  uint64_t line = 0;
  std::string slot;
  std::string message;
  std::string advice;
  std::string place;  // of the row, if the error is one row's
};

// Everything in a job's data, read once by the code that training uses, in memory that does not grow with it.
class DataProfile {
 public:
  static constexpr size_t kErrorsListed = 20;

  using Watch = std::function<void(const Batch&)>;

  explicit DataProfile(const Schema& schema);

  // These read all of it, whatever is wrong with its rows, and return their number. A random `holdout` of the training
  // rows stands in for validation data.
  uint64_t add_training(const Dataset& dataset, double holdout, ThreadPool& pool, const Watch& watch = {});
  uint64_t add_validation(const Dataset& dataset, ThreadPool& pool);
  void add_error(DataErrorReport error);

  const Schema& schema() const { return schema_; }
  uint64_t valid_rows() const { return rows - bad_rows; }
  // The size that a slot's table needs, over all the slots that share it.
  std::optional<uint64_t> largest_id(const SparseSlot& slot) const { return largest_ids_[slot.table]; }
  // Of a hashed slot: the share of its different values that find their bucket taken.
  std::optional<double> collision_share(size_t slot) const;
  std::optional<double> unseen_share(size_t slot) const {
    return slots[slot].validation_keys.share_not_in(trained_keys[schema_.sparse[slot].table]);
  }

  // The same as training measures it, where a key counts once for each batch that has it.
  std::optional<double> unseen_share_in_batches(size_t slot, size_t batch_size) const;

  uint64_t rows = 0;  // bad ones included
  uint64_t validating_rows = 0;
  uint64_t bad_rows = 0;
  std::vector<uint64_t> unmatched;  // by join
  uint64_t text_bytes = 0;
  uint64_t error_count = 0;
  std::vector<DataErrorReport> errors;  // the first few
  std::map<std::string, std::string> unknown_names;

  std::vector<ColumnProfile> columns;
  std::vector<SlotProfile> slots;
  std::vector<Moments> labels;
  std::vector<KeySample<>> trained_keys;  // by table
  KeySample<> training_rows;              // by a hash of each; how often it comes
  KeySample<> validation_rows;
  // A random few of the rows: each its dense values, and then its labels.
  std::vector<std::vector<float>> sampled_rows;

 private:
  struct KeyTotals;

  uint64_t read(const Dataset& dataset, double holdout, KeySample<>& row_hashes, ThreadPool& pool, const Watch& watch);
  void note_first_values(const Dataset& dataset, const Batch& batch);
  void note_problems(const Batch& batch);
  void add_slot(const Batch& batch, ColumnProfile& profile, std::span<const uint8_t> sides, KeyTotals& totals);
  void add_keys(const Batch& batch, size_t index, size_t count, KeyTotals& totals);
  void add_numbers(const Batch& batch, ColumnProfile& profile) const;
  void add_rows(const Batch& batch, KeySample<>& row_hashes);

  const Schema& schema_;
  std::vector<std::optional<uint64_t>> largest_ids_;  // by table
  std::vector<float> first_dense_;
  uint64_t rows_offered_ = 0;  // to `sampled_rows`
};

}  // namespace rectool
