#pragma once

#include <limits>
#include <map>
#include <memory>
#include <vector>

#include "core/data/record.h"
#include "core/data/schema.h"

namespace rectool {

struct Window;

// A row without a time counts as older than all others.
inline constexpr double kNoTime = -std::numeric_limits<double>::infinity();

// One sparse slot: row r owns the entries from start(r) to start(r + 1).
struct SlotEntries {
  std::vector<uint32_t> offsets;       // empty if each row has one entry
  std::vector<uint32_t> indices;       // into its table's keys
  std::vector<float> values;           // empty if all are 1
  std::optional<uint64_t> largest_id;  // if the dataset is profiled and the slot has a size; rejected rows included

  size_t start(size_t row) const { return offsets.empty() ? row : offsets[row]; }
};

// Describes why a record was rejected. A record can have several.
struct Problem {
  Record record;
  uint32_t position = 0;
  std::string slot;  // empty if the record as a whole is malformed
  std::string message;
  std::string advice;

  // Gives "FILE:LINE: message", with the advice below it.
  std::string describe() const { return record.place() + ": " + message + (advice.empty() ? "" : "\n  " + advice); }
};

// A value as the data has it, and the key that it became.
struct RawValue {
  size_t slot = 0;
  Key key = 0;
  std::string text;
};

// The records of one step, of which the valid ones became rows.
struct BatchContents {
  size_t rows = 0;
  std::vector<uint32_t> positions;  // each row's place among `records`
  // Each row's place among the records of all the workers that share the step. It is empty if that is its position.
  // Until the batch is built, it has each record's.
  std::vector<uint32_t> step_places;
  KeySets keys;
  std::vector<SlotEntries> sparse;
  std::vector<float> dense;                // rows by Schema::dense_width, transformed
  std::vector<uint64_t> dense_missing;     // rows with a missing value, by slot
  std::vector<uint8_t> is_missing;         // like `dense`, if the dataset is profiled
  std::vector<std::vector<float>> labels;  // by label; zeros in unlabelled data
  std::vector<float> weights;
  std::vector<Key> groups;
  std::vector<double> times;         // if the schema has a time
  std::vector<uint64_t> row_hashes;  // if the dataset asks for them
  std::vector<uint64_t> unmatched;   // by join: the rows whose value is not in the side file

  std::vector<Record> records;  // rejected ones included
  std::vector<Problem> problems;
  std::vector<std::string> kept;                                  // records by kept columns
  std::vector<RawValue> raw_values;                               // these two only if the dataset asks for them
  std::map<std::string, std::string, std::less<>> unknown_names;  // a few, each with its first place
  std::vector<std::shared_ptr<const Window>> windows;             // own the records' text

  size_t skipped() const { return records.size() - rows; }
  const Record& record_of(size_t row) const { return records[positions[row]]; }
  // Leaves no rows and no records, and keeps the buffers for the next batch.
  void clear();
};

// Rows that have passed validation. Only a RowWriter can make one and nobody can change it, so whatever takes a
// Batch may index with its contents unchecked. Copies share them.
class Batch {
 public:
  const BatchContents* operator->() const { return contents_.get(); }
  const BatchContents& operator*() const { return *contents_; }

 private:
  friend class RowWriter;
  explicit Batch(std::shared_ptr<const BatchContents> contents) : contents_(std::move(contents)) {}

  std::shared_ptr<const BatchContents> contents_;
};

}  // namespace rectool
