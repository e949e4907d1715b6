#pragma once

#include <span>
#include <vector>

#include "core/model/graph.h"

namespace rectool {

// Places a batch's numbers among their slots' edges. It works on the host, whatever the backend.
class NumberEncoder {
 public:
  explicit NumberEncoder(const Graph& graph) : graph_(graph) {}

  // Gives the model's dense input. A number with edges is there as its rank, which runs from -1 at the first edge to 1
  // at the last, and is 0 if the number is missing. All results are valid until the next call.
  std::span<const float> encode(std::span<const float> dense, size_t rows);

  // These three give each number as a bag of two edges, with factors that add up to 1. A missing number has the index
  // after the last edge.
  std::span<const uint32_t> offsets() const { return offsets_; }
  std::span<const uint32_t> indices() const { return indices_; }  // one quantile column after the other
  std::span<const float> factors() const { return factors_; }

 private:
  const Graph& graph_;
  std::vector<float> input_;
  std::vector<uint32_t> offsets_;
  std::vector<uint32_t> indices_;
  std::vector<float> factors_;
};

}  // namespace rectool
