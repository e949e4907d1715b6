#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/matrix.h"

// A GPU's memory reaches its speed only when each thread moves 16 bytes at once. So the kernels that move most are
// templates on the size of a pack, which is 1 for a matrix that is not aligned.
namespace rectool::cuda {

inline constexpr size_t kPackBytes = 16;
template <class T>
inline constexpr unsigned kFullPack = kPackBytes / sizeof(T);

template <unsigned kSize, class T = float>
struct alignas(kSize * sizeof(T)) Pack {
  T values[kSize];

  __device__ T& operator[](unsigned i) { return values[i]; }
  __device__ const T& operator[](unsigned i) const { return values[i]; }

  __device__ static Pack load(const T* from) { return *reinterpret_cast<const Pack*>(from); }
  __device__ void store(T* to) const { *reinterpret_cast<Pack*>(to) = *this; }

  __device__ void add(float factor, const Pack& other) {
#pragma unroll
    for (unsigned i = 0; i < kSize; ++i) values[i] += factor * other[i];
  }
  __device__ void add_to(T* to) const {
    Pack sum = load(to);
    sum.add(1, *this);
    sum.store(to);
  }
};

// Says whether each row is a whole number of full packs, and starts on one.
template <class T>
bool fits_packs(View<T> x) {
  return (reinterpret_cast<uintptr_t>(x.data) | x.cols * sizeof(T) | x.stride * sizeof(T)) % kPackBytes == 0;
}

}  // namespace rectool::cuda
