#pragma once

#include <cmath>
#include <limits>

#include "core/base/recycler.h"
#include "core/data/batch.h"
#include "core/data/row_spec.h"
#include "kernels/prefetch.h"

namespace rectool {

// Validates typed values and writes them as rows. It alone makes a Batch, so no kernel can see a bad id, whatever the
// rows were decoded from. A row with any problem adds only the problem; the caller decides what that means.
//
// For each row call `start_row`, then add its values in any order, and then `end_row`.
class RowWriter {
 public:
  // Scratch space, by slot. One can serve many writers in turn, and then stays in the processor's cache.
  using KeyLists = std::vector<std::vector<Key>>;

  // `contents` must have its records and nothing else yet. There is room for `capacity` rows; by default, for all the
  // records. `spec` and `keys` must outlive the writer.
  RowWriter(const RowSpec& spec, Recycler<BatchContents>::Handle contents, KeyLists& keys,
            std::optional<size_t> capacity = {});

  // `record` is an index into the batch's records.
  void start_row(size_t record);
  // Accepts the row if `check_row` does, and drops it otherwise.
  void end_row();
  // Says whether the row has every value that it needs, and no problem.
  bool check_row();
  void discard_row();
  // The writer cannot be used afterwards. The batch's keys start with the `earlier` ones of another batch, so that
  // both can use the rows of one pull.
  Batch finish(const KeySets& earlier = {});

  // Adds a value to a sparse slot. A spelling of "missing" adds nothing, except to a sequence.
  void add_text(const Column& column, std::string_view text, float weight = 1);
  // Adds a number of a dense slot, a number label, a key's weight, or the row's weight. An error quotes `as_written`,
  // if it is given.
  void add_number(const Column& column, double value, std::string_view as_written = {});
  void add_missing_number(const Column& column);
  // For a binary label, the positive class is 1.
  void add_class(const Column& column, size_t index);
  // Gives the row the values of a batch of one row, made from the same spec. A slot that both have is a problem.
  void add_context(const Batch& context);
  void set_group(std::string_view text);
  void set_time(double time) { batch_.times[batch_.rows] = time; }
  // Each bit stands for a join whose side file lacks the row's value.
  void set_unmatched(uint32_t joins) { unmatched_ = joins; }
  void keep(const Column& column, std::string_view text);
  void note_unknown_name(std::string_view name);

  // Narrows a number. One that is not finite as a float rejects the row, and gives 0.
  float to_float(const Column& column, double value, std::string_view as_written);
  // Without a column, the whole record is at fault.
  [[gnu::cold, gnu::noinline]] void reject(const Column* column, const std::string& message, std::string advice = "");

  // These two are for a decoder's inner loop, and take a column by its index. They accept the usual valid value, and
  // return false for any other, which must then go through the functions above.
  bool try_add_id(size_t column, uint64_t id) {
    const Target& target = targets_[column];
    if (target.keys == nullptr || id > target.last_key) return false;
    // Too many arrays grow at once for the processor to follow.
    constexpr size_t kKeysAhead = 16;
    prefetch(&target.keys->emplace_back(id) + kKeysAhead);
    return true;
  }
  bool try_add_number(size_t column, float value) {
    Target& target = targets_[column];
    if (target.count >= target.dim || !(value >= 0 && value <= std::numeric_limits<float>::max())) return false;
    target.numbers[row_start_ + target.count] = target.log1p ? std::log1p(value) : value;
    ++target.count;
    return true;
  }

  // These show what has been written so far, including the open row.
  const BatchContents& contents() const { return batch_; }
  const KeyLists& keys() const { return keys_; }
  std::span<const uint8_t> missing_by_slot() const { return missing_; }
  uint32_t unmatched() const { return unmatched_; }
  const Record& record() const { return batch_.records[record_]; }

 private:
  friend class ColumnWriter;

  // Gives where a column's values go, in one cache line.
  struct alignas(64) Target {
    std::vector<Key>* keys = nullptr;  // It is null unless the slot's ids are their own keys.
    Key last_key = 0;
    float* numbers = nullptr;  // the slot's first number in the first row
    uint32_t dim = 0;
    uint32_t count = 0;  // how many values the open row has given
    bool log1p = false;
  };

  Target target_for(const Column& column);
  void add_key_of(const Column& column, std::string_view canonical, float weight);
  size_t index_of(const Column& column) const { return &column - spec_.columns.all().data(); }
  void note_missing(const Column& column, size_t first, size_t count);
  void note_largest_id(size_t slot, std::span<const Key> ids);
  void check_key_weights(size_t slot);
  void check_alignment(size_t slot);
  void keep_latest(size_t slot);
  size_t open_keys(size_t slot) const { return keys_[slot].size() - batch_.sparse[slot].start(batch_.rows); }
  void add_histories();
  void require_aligned() const;
  void end_entries(size_t slot, size_t row);
  void count_row(size_t record);
  void count_unmatched(uint32_t joins);

  const RowSpec& spec_;
  const Schema& schema_;
  Recycler<BatchContents>::Handle owner_;
  BatchContents& batch_;
  KeyLists& keys_;
  size_t capacity_;
  size_t dense_width_;
  std::vector<Target> targets_;  // by column
  std::vector<size_t> counted_;  // the columns that must give a certain number of values

  std::vector<size_t> list_slots_;  // those with a sequence or a column of weights
  bool has_offsets_ = false;        // True once any slot has them.
  std::string scratch_;

  // The rest is about the open row.
  size_t record_ = 0;
  size_t row_start_ = 0;  // within the dense matrix
  bool rejected_ = false;
  bool malformed_ = false;
  uint32_t unmatched_ = 0;
  std::vector<uint8_t> missing_;  // by dense slot
};

}  // namespace rectool
