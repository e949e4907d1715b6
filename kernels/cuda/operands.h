#pragma once

#include "kernels/bf16.h"
#include "kernels/cuda/context.h"

namespace rectool::cuda {

// A matrix of floats or of bf16 numbers, as a product takes it.
struct Operand {
  void* data = nullptr;
  size_t rows = 0;
  size_t cols = 0;
  size_t stride = 0;  // in its own numbers
  Storage storage = Storage::kFloat;

  static Operand of(ConstMatrix x, Storage storage = Storage::kFloat) {
    return {const_cast<float*>(x.data), x.rows, x.cols, x.stride * sizeof(float) / bytes_of(storage), storage};
  }
  static size_t bytes_of(Storage storage) { return storage == Storage::kBf16 ? sizeof(Bf16) : sizeof(float); }

  template <class T>
  View<T> view() const {
    return {static_cast<T*>(data), rows, cols, stride};
  }
  // Tensor cores need each row to start on 16 bytes.
  bool is_aligned() const { return (reinterpret_cast<uintptr_t>(data) | stride * bytes_of(storage)) % 16 == 0; }
};

// An aligned matrix of that shape, which lasts until the next batch. Its contents are undefined.
Operand temporary_operand(Context& context, size_t rows, size_t cols, Storage storage);
// With `relu` it applies that on the way. The two may be the same matrix. Where `to` is the larger, it gets zeros.
void convert(Context& context, const Operand& from, const Operand& to, bool relu = false);

}  // namespace rectool::cuda
