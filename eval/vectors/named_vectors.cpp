#include "eval/vectors/named_vectors.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rectool {
namespace {

double dot(ConstMatrix m, size_t a, size_t b) { return std::inner_product(m.row(a), m.row(a + 1), m.row(b), 0.0); }

}  // namespace

float NamedVectors::inverse_length(size_t row) const {
  const double squares = dot(matrix(), row, row);
  return squares > 0 ? static_cast<float>(1 / std::sqrt(squares)) : 0;
}

std::vector<Neighbour> nearest(const NamedVectors& vectors, size_t row, size_t count) {
  const double scale = vectors.inverse_length(row);
  std::vector<std::pair<double, size_t>> distances;
  for (size_t other = 0; other < vectors.names.size(); ++other) {
    if (other != row)
      distances.emplace_back(-dot(vectors.matrix(), row, other) * scale * vectors.inverse_length(other), other);
  }
  const std::span best = std::span(distances).first(std::min(count, distances.size()));
  std::ranges::partial_sort(distances, distances.begin() + std::ssize(best));
  std::vector<Neighbour> neighbours;
  for (const auto& [distance, other] : best) neighbours.push_back({vectors.names[other], -distance});
  return neighbours;
}

}  // namespace rectool
