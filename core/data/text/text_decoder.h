#pragma once

#include "core/data/text/slot_scanner.h"

namespace rectool {

// Cuts records into fields, reads each as the type that its column has, and gives the values to a RowWriter.
class TextDecoder {
 public:
  TextDecoder(const Dataset& dataset, RowWriter& writer);

  // Writes the values of the writer's open row, which it leaves open.
  void decode_row();
  // For a row of JSON or of a table, these are all its fields.
  std::span<const Field> fields() const { return fields_.items; }

 private:
  void split_rest(const Record& record, size_t scanned);
  bool try_usual(size_t column, std::string_view text);
  void add_fields();
  [[gnu::noinline]] void add_field(const Column& column, const Field& field);
  template <class Add>
  void for_each_value(std::string_view text, const std::string& separator, const Add& add);
  void add_bag(const Column& column, const Field& field);
  void add_value(const Column& column, std::string_view text, bool is_token);
  void add_key_weights(const Column& column, const Field& field);
  void add_vector(const Column& column, const Field& field);
  void add_time(const Column& column, std::string_view text);
  void reject_time(const Column& column, std::string_view text, std::string_view forms);
  [[gnu::noinline]] void add_dense(const Column& column, std::string_view text);
  void add_label(const Column& column, std::string_view text);
  double read_number(const Column& column, std::string_view text);
  bool count_piece();
  std::string at_column(std::string_view piece) const;

  const Dataset& dataset_;
  const Schema& schema_;
  RowWriter& writer_;
  std::vector<Usual> usual_;  // by column
  std::optional<SlotScanner> scanner_;

  // The rest is about the open row.
  Fields fields_;
  Format format_ = Format::kAuto;
  bool names_its_fields_ = false;
  bool repeats_names_ = false;
  size_t values_ = 0;  // Each piece of a field that has a separator counts as one.
};

}  // namespace rectool
