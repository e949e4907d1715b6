#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "tests/gpu/emulator/emulator.h"

namespace cub {

struct DeviceRadixSort {
  // Stable, and by the given bits alone.
  static cudaError_t SortPairs(void* room, size_t& bytes, const uint32_t* keys, uint32_t* sorted_keys,
                               const uint32_t* values, uint32_t* sorted_values, uint32_t count, int first_bit,
                               int end_bit, cudaStream_t stream) {
    bytes = 1;
    if (room == nullptr) return cudaSuccess;
    emulator::compute(stream, {room, keys, sorted_keys, values, sorted_values}, [=] {
      std::vector<uint32_t> order(count);
      std::iota(order.begin(), order.end(), 0);
      const auto bits = [&](uint32_t i) { return (keys[i] & ((uint64_t{1} << end_bit) - 1)) >> first_bit; };
      std::stable_sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) { return bits(a) < bits(b); });
      for (uint32_t i = 0; i < count; ++i) {
        sorted_keys[i] = keys[order[i]];
        sorted_values[i] = values[order[i]];
      }
    });
    return cudaSuccess;
  }
};

}  // namespace cub
