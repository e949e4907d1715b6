#include "eval/vectors/named_vectors.h"

#include "core/retrieval/top_k.h"

namespace rectool {

std::vector<Neighbour> nearest(const NamedVectors& vectors, size_t row, size_t count) {
  const std::vector<float> values = unit_rows(vectors.matrix());
  const ConstMatrix units = packed(values.data(), vectors.names.size(), vectors.dim);
  const auto itself = [&](size_t) { return std::vector<Adjustment>{{static_cast<uint32_t>(row), kExcluded}}; };
  ThreadPool pool(1);
  const std::vector<Hits> found = find_top_k({units.row_range(row, 1), units, count, nullptr, itself}, pool);
  std::vector<Neighbour> neighbours;
  for (const Hit& hit : found.front()) neighbours.push_back({vectors.names[hit.item], hit.score});
  return neighbours;
}

}  // namespace rectool
