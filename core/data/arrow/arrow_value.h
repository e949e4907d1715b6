#pragma once

#include <cstring>
#include <optional>
#include <string_view>

#include "core/data/arrow/arrow_column.h"

namespace rectool {

// One value of an Arrow array. It is never null, and never a dictionary's index.
class ArrowValue {
 public:
  // Gives the array's value at `index`, or nothing if that is null.
  static std::optional<ArrowValue> at(const ArrowType& type, const ArrowArray& array, int64_t index) {
    const ArrowValue value(type, array, array.offset + index);
    if (type.kind == ArrowType::Kind::kNull || is_null(array, index)) return std::nullopt;
    return type.kind == ArrowType::Kind::kDictionary ? value.looked_up() : value;
  }
  static bool is_null(const ArrowArray& array, int64_t index) {
    return array.null_count != 0 && array.buffers[0] != nullptr && !bit_at(array.buffers[0], array.offset + index);
  }

  const ArrowType& type() const { return *type_; }

  // These three read the stored value, for the kinds that have one of that form.
  int64_t signed_integer() const { return integer<int8_t, int16_t, int32_t, int64_t>(); }
  uint64_t unsigned_integer() const { return integer<uint8_t, uint16_t, uint32_t, uint64_t>(); }
  double floating() const {
    return type_->width == 8 ? load<double>(at_) : type_->width == 4 ? load<float>(at_) : half();
  }

  // Gives the value as a CSV file would have it. The result may point into `scratch`.
  std::string_view text(std::string& scratch) const;
  // Gives the time of a timestamp, exactly as `parse_date` would from its text.
  double seconds() const;

  // These three are for a list.
  int64_t first_item() const { return extent().first; }
  int64_t item_count() const { return extent().second - extent().first; }
  std::optional<ArrowValue> item(int64_t index) const {
    return at(*type_->inner, *array_->children[0], extent().first + index);
  }

 private:
  ArrowValue(const ArrowType& type, const ArrowArray& array, int64_t place)
      : type_(&type), array_(&array), at_(place) {}

  static bool bit_at(const void* bits, int64_t place) {
    return (static_cast<const uint8_t*>(bits)[place / 8] >> (place % 8) & 1) != 0;
  }
  template <class T>
  T load(int64_t place) const {
    T value;
    std::memcpy(&value, static_cast<const char*>(array_->buffers[1]) + place * sizeof(T), sizeof value);
    return value;
  }
  template <class T1, class T2, class T4, class T8>
  T8 integer() const {
    if (type_->width == 8) return load<T8>(at_);
    return type_->width == 4 ? load<T4>(at_) : type_->width == 2 ? load<T2>(at_) : load<T1>(at_);
  }
  std::optional<ArrowValue> looked_up() const;
  float half() const;
  std::pair<int64_t, int64_t> extent() const;
  std::string_view bytes() const;
  // Gives a time's whole seconds, and the nanoseconds after them.
  std::pair<int64_t, int64_t> split_time() const;

  const ArrowType* type_;
  const ArrowArray* array_;
  int64_t at_;  // with the array's offset
};

}  // namespace rectool
