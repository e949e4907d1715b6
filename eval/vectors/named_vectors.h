#pragma once

#include "core/base/text.h"
#include "kernels/matrix.h"

namespace rectool {

// Vectors as people use them: by name. For word2vec, the commonest word comes first.
struct NamedVectors {
  Names names;
  size_t dim = 0;
  std::vector<float> values;

  ConstMatrix matrix() const { return packed(values.data(), names.size(), dim); }
};

struct Neighbour {
  std::string name;
  double cosine = 0;
};

// The nearest first, without `row` itself.
std::vector<Neighbour> nearest(const NamedVectors& vectors, size_t row, size_t count);

}  // namespace rectool
