#pragma once

#include "core/data/arrow/arrow_value.h"
#include "core/data/reading/parser.h"
#include "core/data/text/format.h"

namespace rectool {

// The columns that are read from one file or table.
struct ArrowLayout {
  Names names;                       // of all its columns, including those that are not read
  std::vector<ArrowColumn> columns;  // with paths into the arrays that are read
};

// Takes the columns that the options want. `place` names their file or table.
ArrowLayout choose_arrow_columns(const std::vector<ArrowColumn>& columns, ReadOptions& options,
                                 const std::string& place);

// One batch of an Arrow stream. Any number of threads may read it.
class ArrowRows {
 public:
  // Rows are numbered from 1 within their file, and this batch starts at `first_number`.
  ArrowRows(std::shared_ptr<const ArrowLayout> layout, uint64_t first_number)
      : layout_(std::move(layout)), first_number_(first_number) {}

  // The producer fills this, once.
  ArrowArray* array() { return &array_; }
  size_t size() const { return array_.length; }
  const ArrowLayout& layout() const { return *layout_; }
  uint64_t first_number() const { return first_number_; }

  // Gives nothing for a null, and for a field of a struct that is null.
  std::optional<ArrowValue> value(const ArrowColumn& column, size_t row) const {
    const ArrowArray* array = &array_;
    auto index = static_cast<int64_t>(row);
    for (const int child : column.path) {
      if (ArrowValue::is_null(*array, index)) return std::nullopt;
      index += array->offset;
      array = array->children[child];
    }
    return ArrowValue::at(column.type, *array, index);
  }

  // Gives all the column's values at once, if they are plain numbers of that type and none is null. Lists must have
  // `length` items each, and their items are given one row after the other. Otherwise it gives null.
  template <class T>
  const T* plain_values(const ArrowColumn& column, size_t length) const {
    using Kind = ArrowType::Kind;
    if (column.path.size() != 1 || array_.offset != 0) return nullptr;
    const ArrowArray* array = array_.children[column.path.front()];
    const ArrowType* type = &column.type;
    int64_t first = array->offset;
    if (type->kind == Kind::kList && array->null_count == 0 && type->extent != ArrowType::Extent::kView) {
      for (size_t row = 0; row < size(); ++row) {
        if (static_cast<size_t>(value(column, row)->item_count()) != length) return nullptr;
      }
      first = value(column, 0)->first_item() + array->children[0]->offset;
      array = array->children[0];
      type = type->inner.get();
    }
    const Kind kind = std::is_floating_point_v<T> ? Kind::kFloat : Kind::kSigned;
    if (type->kind != kind || type->width != sizeof(T) || array->null_count != 0) return nullptr;
    return static_cast<const T*>(array->buffers[1]) + first;
  }

 private:
  std::shared_ptr<const ArrowLayout> layout_;
  uint64_t first_number_;
  Released<ArrowArray> array_;
};

// Gives the values of `rows` as fields, so that they mean what they would in text. A record that has text is read from
// that, and without `rows` every record must have it.
std::unique_ptr<Parser> make_arrow_parser(std::shared_ptr<const ArrowLayout> layout,
                                          std::shared_ptr<const ArrowRows> rows);

}  // namespace rectool
