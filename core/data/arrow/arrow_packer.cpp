#include "core/data/arrow/arrow_packer.h"

#include "core/data/arrow/arrow_rows.h"
#include "core/data/cache/packed_layout.h"
#include "core/data/files/partitions.h"
#include "core/data/values/quantiles.h"

namespace rectool {
namespace {

template <class T>
void store(char* place, T value) {
  std::memcpy(place, &value, sizeof value);
}

class ArrowPacker {
 public:
  ArrowPacker(const Dataset& dataset, Block& block)
      : dataset_(dataset),
        schema_(dataset.schema),
        layout_(schema_),
        block_(block),
        rows_(*block.own_source->columns),
        is_usual_(rows_.size(), 1) {
    for (const ArrowColumn& column : rows_.layout().columns) by_name_[column.name] = &column;
  }

  void pack() {
    const std::vector<Column>& columns = dataset_.columns.all();
    if (!schema_.joins.empty() || schema_.spelling.has_missing_numbers()) return;
    if (!std::ranges::all_of(columns, [&](const Column& column) { return can_pack(column); })) return;
    block_.text.assign(rows_.size() * layout_.rest, '\0');
    for (const Column& column : columns) pack_column(column);
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (is_usual_[row] != 0)
        block_.records[row].packed = std::string_view(block_.text).substr(row * layout_.rest, layout_.rest);
    }
  }

 private:
  using Kind = ArrowType::Kind;
  using Value = std::optional<ArrowValue>;

  const ArrowColumn* find(const std::string& name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }
  std::optional<std::string> partition_value(const std::string& name) const {
    const std::vector<Partition> partitions = partitions_of(dataset_.files[block_.file].path());
    const std::optional<size_t> found = find_named(partitions, name);
    return found ? std::optional(partitions[*found].value) : std::nullopt;
  }

  // A packed row has a fixed width only if each slot has at most one key.
  bool can_pack(const Column& column) const {
    const ArrowColumn* values = find(column.name);
    if (column.kept) return false;
    if (column.role == Role::kDense && schema_.dense[column.index].dim > 1)
      return values != nullptr && values->type.kind == Kind::kList && !column.groups;
    if (values != nullptr && values->type.kind == Kind::kList) return false;
    if (column.role != Role::kSparse) return values != nullptr;

    const SparseSlot& slot = schema_.sparse[column.index];
    if (slot.is_bag()) return false;
    if (values != nullptr) return true;
    if (column.groups) return false;
    return slot.time_feature
               ? find(slot.time_feature->column) != nullptr && find(slot.time_feature->column)->type.kind != Kind::kList
               : partition_value(column.name).has_value();
  }

  // Calls take(row, value) for each row, which returns false for a value that is not usual.
  template <class Take>
  void for_each_row(const ArrowColumn& values, const Take& take) {
    for (size_t row = 0, rows = rows_.size(); row < rows; ++row) {
      if (!take(row, rows_.value(values, row))) is_usual_[row] = 0;
    }
  }
  template <class T>
  bool put(size_t row, size_t place, T value) {
    store(&block_.text[row * layout_.rest + place], value);
    return true;
  }
  std::string_view text_of(const Value& value) { return value ? value->text(text_) : ""; }

  void pack_column(const Column& column) {
    if (column.role == Role::kSparse) pack_keys(column);
    const ArrowColumn* values = find(column.name);
    if (values == nullptr) return;
    if (column.groups) {
      for_each_row(*values, [&](size_t row, const Value& value) {
        const std::optional<std::string_view> id = schema_.spelling.canonical(text_of(value), false, canonical_);
        return id && put(row, layout_.group, key_of(*id));
      });
    }
    if (column.role == Role::kDense) pack_numbers(column.index, *values);
    if (column.role == Role::kLabel) pack_labels(column.index, *values);
    if (column.role == Role::kWeight) {
      for_each_row(*values, [&](size_t row, const Value& value) {
        const std::optional<float> weight = finite_float(value);
        return weight >= 0.0F && put(row, layout_.weight, *weight);
      });
    }
    if (column.role == Role::kTime) {
      for_each_row(*values, [&](size_t row, const Value& value) {
        const std::optional<double> time = is_timestamp(value) ? value->seconds() : parse_time(text_of(value));
        return time && put(row, layout_.time, *time);
      });
    }
  }

  // Only the years 0 to 9999 have a text that can be read back.
  static bool is_timestamp(const Value& value) {
    return value && value->type().kind == Kind::kTimestamp && value->seconds() > -6e10 && value->seconds() < 2.5e11;
  }

  std::optional<float> finite_float(const Value& value) {
    if (!value) return std::nullopt;
    const Kind kind = value->type().kind;
    const double number = kind == Kind::kSigned  ? static_cast<double>(value->signed_integer())
                          : kind == Kind::kFloat ? value->floating()
                                                 : parse_number(text_of(value)).value_or(NAN);
    if (std::abs(number) <= std::numeric_limits<float>::max()) return static_cast<float>(number);
    return std::nullopt;
  }

  void pack_labels(size_t index, const ArrowColumn& values) {
    const auto parse = [&](std::string_view text) {
      return parse_label(schema_.labels[index], dataset_.label_styles[index], text);
    };
    const std::array usual{parse("0"), parse("1")};
    for_each_row(values, [&](size_t row, const Value& value) {
      const bool is_bit = value && value->type().kind == Kind::kSigned && (value->signed_integer() & ~1) == 0;
      const std::optional<double> label = is_bit ? usual.at(value->signed_integer()) : parse(text_of(value));
      return label && std::abs(*label) <= std::numeric_limits<float>::max() &&
             put(row, sizeof(float) * index, static_cast<float>(*label));
    });
  }

  template <class T>
  bool try_plain_numbers(const DenseSlot& slot, const ArrowColumn& values) {
    const T* numbers = rows_.plain_values<T>(values, slot.dim);
    if (numbers == nullptr) return false;
    for (size_t row = 0; row < rows_.size(); ++row) {
      for (size_t column = slot.column; column < slot.column + slot.dim; ++column, ++numbers) {
        const auto number = static_cast<double>(*numbers);
        const bool is_finite = std::abs(number) <= std::numeric_limits<float>::max();
        if (is_finite) put(row, layout_.dense + sizeof(float) * column, slot.transform(static_cast<float>(number)));
        if (!is_finite) is_usual_[row] = 0;
      }
    }
    return true;
  }

  void pack_numbers(size_t index, const ArrowColumn& values) {
    const DenseSlot& slot = schema_.dense[index];
    if (try_plain_numbers<float>(slot, values) || try_plain_numbers<double>(slot, values) ||
        try_plain_numbers<int64_t>(slot, values))
      return;
    const auto put_number = [&](size_t row, size_t column, const Value& value) {
      if (const std::optional<float> number = finite_float(value))
        return put(row, layout_.dense + sizeof(float) * (slot.column + column), slot.transform(*number));
      if (slot.by_quantiles) put(row, layout_.dense + sizeof(float) * slot.column, kMissingNumber);
      return text_of(value).empty() && put<uint8_t>(row, layout_.missing + index, 1);
    };
    for_each_row(values, [&](size_t row, const Value& value) {
      if (slot.dim == 1 || !value) return put_number(row, 0, value);
      bool is_usual = static_cast<size_t>(value->item_count()) == slot.dim;
      for (size_t column = 0; is_usual && column < slot.dim; ++column)
        is_usual = put_number(row, column, value->item(static_cast<int64_t>(column)));
      return is_usual;
    });
  }

  bool put_key(size_t row, size_t index, Key key) {
    const SparseSlot& slot = schema_.sparse[index];
    if (key > slot.last_key() || (slot.vocab_file && !std::ranges::binary_search(slot.vocab, key))) return false;
    put(row, layout_.key_counts + index, PackedLayout::kOneKey);
    const PackedLayout::Slot& place = layout_.slots[index];
    return place.is_wide ? put(row, place.first_key, key) : put<uint32_t>(row, place.first_key, key);
  }

  bool put_id(size_t row, size_t index, std::string_view text) {
    const SparseSlot& slot = schema_.sparse[index];
    const std::optional<std::string_view> id = schema_.spelling.canonical(text, slot.is_boolean, canonical_);
    if (!id || id->empty()) return id.has_value();
    return (!slot.size || parse_canonical(*id)) && put_key(row, index, slot.key_for(*id));
  }

  void pack_keys(const Column& column) {
    const SparseSlot& slot = schema_.sparse[column.index];
    if (const ArrowColumn* values = find(column.name)) return pack_ids(column.index, *values);
    if (slot.time_feature) {
      return for_each_row(*find(slot.time_feature->column), [&](size_t row, const Value& value) {
        const std::optional<double> seconds = is_timestamp(value) ? value->seconds() : parse_instant(text_of(value));
        return seconds && put_id(row, column.index, std::to_string(part_of_time(*seconds, slot.time_feature->part)));
      });
    }
    const std::string value = *partition_value(column.name);
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (!put_id(row, column.index, value)) is_usual_[row] = 0;
    }
  }

  // Most columns of ids are integers that are all their own keys, and need no look at each value's type.
  template <class T>
  bool try_plain_ids(size_t index, const ArrowColumn& values) {
    const SparseSlot& slot = schema_.sparse[index];
    const T* const first = rows_.plain_values<T>(values, 1);
    if (first == nullptr || slot.buckets || slot.vocab_file) return false;
    const std::span<const T> ids(first, rows_.size());
    // A negative id is a very large one here.
    Key largest = 0;
    for (const T id : ids) largest = std::max(largest, static_cast<Key>(id));
    if (largest > std::min<Key>(slot.last_key(), INT64_MAX)) return false;

    const auto [key_at, is_wide] = layout_.slots[index];
    const size_t count_at = layout_.key_counts + index;
    const size_t stride = layout_.rest;
    char* row = block_.text.data();
    for (const Key key : ids) {
      is_wide ? store(row + key_at, key) : store<uint32_t>(row + key_at, key);
      row[count_at] = PackedLayout::kOneKey;
      row += stride;
    }
    return true;
  }

  void pack_ids(size_t index, const ArrowColumn& values) {
    if (try_plain_ids<int64_t>(index, values) || try_plain_ids<int32_t>(index, values)) return;
    const bool is_hashed = schema_.sparse[index].buckets.has_value();
    for_each_row(values, [&](size_t row, const Value& value) {
      const bool is_own_key =
          value && value->type().kind == Kind::kSigned && value->signed_integer() >= 0 && !is_hashed;
      return is_own_key ? put_key(row, index, value->signed_integer()) : put_id(row, index, text_of(value));
    });
  }

  const Dataset& dataset_;
  const Schema& schema_;
  PackedLayout layout_;
  Block& block_;
  const ArrowRows& rows_;
  std::map<std::string_view, const ArrowColumn*> by_name_;
  std::vector<uint8_t> is_usual_;  // by row
  std::string text_;
  std::string canonical_;
};

}  // namespace

// A profile needs the values as they were written, which the packed form has lost.
void pack_arrow_rows(const Dataset& dataset, Block& block) {
  if (!dataset.keep_raw_values && !dataset.profiled) ArrowPacker(dataset, block).pack();
}

}  // namespace rectool
