#pragma once

#include "kernels/gpu.h"

namespace rectool {

// An array of the GPU as the floats that a Backend zeroes and downloads.
template <class T>
Matrix as_floats(T* array, size_t count) {
  static_assert(sizeof(T) % sizeof(float) == 0);
  return packed(reinterpret_cast<float*>(array), 1, count * sizeof(T) / sizeof(float));
}

// The memory of one table's RowIndex on the GPU.
class ResidentIndex {
 public:
  // The name is the table's, for errors.
  ResidentIndex(std::string name, GpuBackend& gpu) : name_(std::move(name)), gpu_(gpu) {}

  RowIndex view() const { return {static_cast<IndexSlot*>(memory_.get()), capacity_}; }
  // Grows to hold that many keys, and keeps those that it has.
  void reserve(size_t keys);

  // The slots that are not empty, in no order.
  std::vector<IndexSlot> download() const;
  // There must be room for them.
  void replace(std::span<const IndexSlot> slots);

 private:
  std::string name_;
  GpuBackend& gpu_;
  Memory memory_{nullptr, nullptr};
  uint32_t capacity_ = 0;
  std::vector<Memory> outgrown_;
};

}  // namespace rectool
