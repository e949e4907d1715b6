#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "kernels/backend.h"
#include "kernels/random.h"

// The tests of the Backend's operations are linked into several programs, each of which brings its own backends.
namespace rectool::test {

// Why this machine cannot test them, if so.
std::optional<std::string> reason_to_skip();

// `twin` must give the same bytes as `backend`, though it may use more threads.
void for_each_backend(const std::function<void(Backend& backend, Backend& twin)>& test);

// Arrays in a backend's memory. Random matrices are padded, so that a write outside a view shows up as a difference.
// With an odd seed, widths and strides are multiples of 16 bytes, as the kernels that load so many at once need.
class Arena {
 public:
  Arena(Backend& backend, uint64_t seed) : random(seed), backend_(backend), unit_(seed % 2 == 1 ? 4 : 1) {}

  template <class T>
  T* place(const std::vector<T>& values) {
    const size_t bytes = values.size() * sizeof(T);
    auto* placed = static_cast<T*>(memory_.emplace_back(backend_.allocate(std::max<size_t>(bytes, 1))).get());
    backend_.upload(values.data(), placed, bytes);
    if constexpr (std::is_same_v<T, float>) floats_.push_back(packed(placed, 1, values.size()));
    return placed;
  }
  Matrix matrix(size_t rows, size_t cols, float bound = 1);
  float* vector(size_t count) { return matrix(1, count).data; }
  Target target(size_t rows, size_t cols) { return {matrix(rows, cols), coin()}; }
  // Mostly small, to meet every remainder; sometimes large enough to be split into tasks.
  size_t size(size_t large = 150) { return 1 + random.below(random.below(3) == 0 ? large : 20); }
  size_t width(size_t large = 150) { return round_up(size(large), unit_); }
  bool coin() { return random.below(2) == 1; }

  // All the floats, as they are now.
  std::vector<float> contents() const;
  // The shapes of the arrays, and in which of them that element of `contents` lies.
  std::string locate(size_t element) const;

  Random random;

 private:
  Backend& backend_;
  size_t unit_;
  std::vector<Memory> memory_;
  std::vector<Matrix> floats_;
};

// Over many seeds, the operation must leave the arena as the reference does. A failure has the arrays' shapes, and the
// first value that differs.
void check_against_reference(const std::function<void(Backend&, Arena&)>& operation, double tolerance = 2e-5,
                             uint64_t seeds = 30);

}  // namespace rectool::test
