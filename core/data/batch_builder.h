#pragma once

#include "core/base/bytes.h"
#include "core/base/recycler.h"
#include "core/data/batch.h"
#include "core/data/cache/packed_layout.h"
#include "core/data/dataset.h"

namespace rectool {

// The one place where text becomes ids, numbers and labels, and the only maker of Batches. A record with any problem
// adds nothing but the problem; what that means for the run is the caller's decision.
class BatchBuilder {
 public:
  static Batch build(const Dataset& dataset, std::vector<Record> records);
  // From contents that have their records, their first position and their windows, and nothing else yet.
  static Batch build(const Dataset& dataset, Recycler<BatchContents>::Handle contents);

  // Writes the records in a form that `build` reads several times faster than text. Bad records stay text, and so give
  // the same problems again.
  static void pack(const Dataset& dataset, const Block& block, ByteWriter& out);
  // This share of all records keeps its text as well, so that a run's profile can see how values are written.
  static constexpr double kShareKeptAsText = 1.0 / 16;
  static bool keeps_text(const Record& record);

 private:
  static constexpr size_t kPackedRowsAtOnce = 32;
  static constexpr size_t kMaxPrefetchedBytes = 1024;

  // What the usual value of a column needs, in one cache line: a valid id of a slot without options, or a short number.
  // Any other, and so every bad one, goes the general way.
  struct alignas(64) Shortcut {
    std::vector<Key>* keys = nullptr;
    Key last_key = 0;
    float* numbers = nullptr;  // the slot's first, in the first row
    uint32_t dim = 0;
    uint32_t count = 0;  // of the values that the row has had, of any column
    bool log1p = false;
  };

  BatchBuilder(const Dataset& dataset, BatchContents& batch);

  Shortcut shortcut_for(const Column& column);
  Shortcut& shortcut_of(const Column& column) { return shortcuts_[&column - dataset_.columns.all().data()]; }
  static bool take_id(const Shortcut& shortcut, std::string_view text);
  static bool take_number(Shortcut& shortcut, size_t row_start, std::string_view text);
  void add_fields();

  // False if it has a problem.
  bool read_record(const Record& record);
  void pack_row(ByteWriter& out) const;
  // Takes some packed records from the current one on, and says how many.
  size_t unpack_rows();
  void unpack_numbers(const Record& record, size_t row);
  // `rests` has, for each row, where the next slot's part of varying length starts.
  template <class StoredKey>
  void unpack_keys(size_t slot, std::span<const Record> rows, std::span<size_t> rests);
  [[gnu::noinline]] void note_unknown(std::string_view name);

  [[gnu::noinline]] void add_field(const Column& column, std::string_view text);
  bool has_room();
  void add_id(const Column& column, std::string_view text);
  void add_numbers(const Column& column, std::string_view text);
  void note_missing(const Column& column, size_t first, size_t count);
  [[gnu::noinline]] void add_dense(const Column& column, std::string_view text);
  void add_label(const Column& column, std::string_view text);
  float finite_number(const Column& column, std::string_view text);
  void check_complete();
  void end_entries(size_t slot, size_t row);
  void count_row(size_t record);
  void accept_row();
  void drop_row();
  void clear_row();
  void note_largest_id(size_t slot, std::span<const Key> ids);
  std::string at_column(std::string_view piece) const;
  [[gnu::cold, gnu::noinline]] void reject(const Column* column, const std::string& message, std::string advice = "");
  void finish();

  const Dataset& dataset_;
  const Schema& schema_;
  BatchContents& batch_;
  PackedLayout layout_;
  std::vector<std::vector<Key>>& keys_;  // by slot, in the order of its entries
  std::vector<size_t> counted_;          // the columns of which a row must have a certain number of values
  size_t dense_width_;

  // The row being read.
  size_t record_ = 0;
  bool names_its_fields_ = false;
  bool repeats_names_ = false;
  size_t values_ = 0;  // fields, and the pieces of those that have several
  Fields fields_;
  std::vector<Shortcut> shortcuts_;  // by column
  std::vector<uint8_t> missing_;     // by dense slot
};

}  // namespace rectool
