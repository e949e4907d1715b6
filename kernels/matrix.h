#pragma once

#include <cstddef>

namespace rectool {

// A borrowed row-major matrix in a Backend's memory. Only that backend may read through `data`.
template <class T>
struct View {
  T* data = nullptr;
  size_t rows = 0;
  size_t cols = 0;
  size_t stride = 0;  // elements from one row to the next

  constexpr T* row(size_t index) const { return data + index * stride; }
  constexpr T& operator()(size_t row_index, size_t col) const { return row(row_index)[col]; }
  constexpr View row_range(size_t first, size_t count) const { return {row(first), count, cols, stride}; }
  constexpr View columns(size_t first, size_t count) const { return {data + first, rows, count, stride}; }
  constexpr bool is_packed() const { return stride == cols || rows <= 1; }
  constexpr operator View<const T>() const { return {data, rows, cols, stride}; }
};

using Matrix = View<float>;
using ConstMatrix = View<const float>;

template <class T>
constexpr View<T> packed(T* data, size_t rows, size_t cols) {
  return {data, rows, cols, cols};
}

// Where an operation puts its result: over what is there, or added to it.
struct Target {
  Matrix matrix;
  bool accumulate = false;

  constexpr Target row_range(size_t first, size_t count) const { return {matrix.row_range(first, count), accumulate}; }
  constexpr Target columns(size_t first, size_t count) const { return {matrix.columns(first, count), accumulate}; }
};

inline Target assign(Matrix matrix) { return {matrix, false}; }
inline Target add_to(Matrix matrix) { return {matrix, true}; }

constexpr size_t ceil_div(size_t value, size_t divisor) { return (value + divisor - 1) / divisor; }
constexpr size_t round_up(size_t value, size_t multiple) { return ceil_div(value, multiple) * multiple; }

}  // namespace rectool
