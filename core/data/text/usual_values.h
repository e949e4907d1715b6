#pragma once

#include "core/base/digits.h"
#include "core/data/row_writer.h"

// Most values are short numbers that need no further look at their column's options.
namespace rectool {

// What a column's values usually are.
enum class Usual : uint8_t { kOther, kId, kNumber, kClass };

inline Usual usual_for(const RowSpec& spec, const Column& column) {
  const Schema& schema = spec.schema;
  // With raw values kept, every field takes the general way, and the tests compare the two ways by that.
  if (column.kept || column.groups || spec.keep_raw_values || schema.spelling.has_missing_numbers())
    return Usual::kOther;
  if (column.role == Role::kSparse) {
    const SparseSlot& slot = schema.sparse[column.index];
    return slot.separator.empty() && !slot.buckets && !slot.weighted ? Usual::kId : Usual::kOther;
  }
  if (column.role == Role::kLabel && schema.labels[column.index].kind != LabelKind::kNumber) return Usual::kClass;
  const bool is_number = column.role == Role::kDense &&
                         schema.dense[column.index].separator.find_first_of("0123456789.") == std::string::npos;
  return is_number ? Usual::kNumber : Usual::kOther;
}

// Writes an id or a number, and returns false if the value is not a usual one. `word` has the characters of `text`.
[[gnu::always_inline]] inline bool try_add_usual(RowWriter& writer, size_t column, Usual usual, std::string_view text,
                                                 DigitWord word) {
  if (usual == Usual::kId) {
    const bool has_leading_zero = text.front() == '0' && text.size() > 1;
    return word.all_digits() && !has_leading_zero && writer.try_add_id(column, word.value());
  }
  if (usual != Usual::kNumber) return false;
  const double scale = word.take_point();
  return word.all_digits() && writer.try_add_number(column, static_cast<float>(word.value() / scale));
}

}  // namespace rectool
