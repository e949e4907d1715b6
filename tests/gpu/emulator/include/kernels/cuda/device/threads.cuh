#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <utility>

#include "tests/gpu/emulator/emulator.h"

// Takes the place of kernels/cuda/device/threads.cuh. A warp's common code runs once, and `each` runs for every lane.
namespace rectool::cuda {

inline constexpr unsigned kWarpLanes = 32;

template <class T>
struct PerLane {
  T values[kWarpLanes];
  T& operator[](unsigned lane) { return values[lane]; }
};

class Warp {
 public:
  explicit Warp(float* shared) : shared_(shared) {}

  float* shared() const { return shared_; }

  template <class Body>
  void each(const Body& body) const {
    for (unsigned lane = kWarpLanes; lane-- > 0;) body(lane);
  }

  template <class Term>
  auto sum(const Term& term) const {
    std::array<decltype(term(0)), kWarpLanes> terms{};
    each([&](unsigned lane) { terms[lane] = term(lane); });
    for (unsigned distance = kWarpLanes / 2; distance > 0; distance /= 2) {
      for (unsigned lane = 0; lane < distance; ++lane) terms[lane] += terms[lane + distance];
    }
    return terms[0];
  }

  template <class Term>
  float largest(const Term& term) const {
    float top = -INFINITY;
    each([&](unsigned lane) { top = std::fmax(top, term(lane)); });
    return top;
  }

 private:
  float* shared_;
};

inline float load_fresh(const float* address) { return *address; }

inline uint64_t fetch_add(uint64_t* count, uint64_t more) { return std::exchange(*count, *count + more); }
inline bool set_if_null(float** pointer, float* value) {
  if (*pointer != nullptr) return false;
  *pointer = value;
  return true;
}

template <unsigned kCount>
void add_without_waiting(float* to, const float (&values)[kCount]) {
  for (unsigned i = 0; i < kCount; ++i) to[i] += values[i];
}

template <class Body, class Run>
void start_kernel(cudaStream_t stream, size_t count, Body body, const Run& run) {
#if __has_builtin(__builtin_clear_padding)
  __builtin_clear_padding(&body);  // which might hold anything, and is about to be searched for pointers
  constexpr size_t kSearched = sizeof body;
#else
  constexpr size_t kSearched = 0;
#endif
  emulator::launch(stream, &body, kSearched, [=] {
    for (size_t index = count; index-- > 0;) run(body, index);
  });
}

template <class Body>
void start_threads(cudaStream_t stream, size_t count, const Body& body) {
  start_kernel(stream, count, body, [](const Body& kernel, size_t index) { kernel(index); });
}

template <unsigned kSharedFloats, class Body>
void start_warps(cudaStream_t stream, size_t count, const Body& body) {
  start_kernel(stream, count, body, [](const Body& kernel, size_t index) {
    alignas(16) std::array<float, kSharedFloats> shared;
    shared.fill(NAN);
    kernel(index, Warp(shared.data()));
  });
}

}  // namespace rectool::cuda
