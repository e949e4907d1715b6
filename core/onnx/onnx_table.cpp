#include "core/onnx/onnx_table.h"

#include <cstring>
#include <numeric>

namespace rectool {
namespace {

// Ids often come in strides, which a prime spreads.
int64_t prime_from(int64_t least) {
  for (int64_t number = std::max<int64_t>(least, 2);; ++number) {
    int64_t divisor = 2;
    while (divisor * divisor <= number && number % divisor != 0) ++divisor;
    if (divisor * divisor > number) return number;
  }
}

}  // namespace

OnnxTable::OnnxTable(OnnxGraph& graph, RowBlock rows, size_t width) : graph_(graph) {
  if (rows.keys.empty()) rows = {.keys = {0}, .values = std::vector<float>(width)};
  const int64_t count = std::ssize(rows.keys);
  const int64_t buckets = prime_from(count);
  // As ONNX's Mod does it, on the key as a signed number.
  const auto bucket_of = [&](Key key) { return (static_cast<int64_t>(key) % buckets + buckets) % buckets; };

  std::vector<int64_t> starts(buckets);
  for (const Key key : rows.keys) ++starts[bucket_of(key)];
  OnnxGraph::Shape probes(std::ranges::max(starts));
  std::iota(probes.begin(), probes.end(), 0);
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  const size_t row_bytes = width * sizeof(float);
  std::vector<Key> keys(count);
  std::string weights(count * row_bytes, '\0');
  for (size_t row = 0; row < keys.size(); ++row) {
    const int64_t place = --starts[bucket_of(rows.keys[row])];
    keys[place] = rows.keys[row];
    std::memcpy(&weights[place * row_bytes], &rows.values[row * width], row_bytes);
  }
  for (int64_t& start : starts) start = std::min(start, count - std::ssize(probes));

  buckets_ = graph.integer(buckets);
  starts_ = graph.integers(starts);
  probes_ = graph.integers(probes);
  keys_ = graph.constant(OnnxGraph::kInt64, {count}, OnnxGraph::bytes_of(std::span(keys)));
  weights_ = graph.constant(OnnxGraph::kFloat, {count, static_cast<int64_t>(width)}, std::move(weights));
}

OnnxGraph::Value OnnxTable::look_up(const OnnxGraph::Value& keys, const OnnxGraph::Value& factors) const {
  using Value = OnnxGraph::Value;
  OnnxGraph& g = graph_;
  const Value last = g.integers({2});
  const Value start = g.node("Gather", {starts_, g.node("Mod", {keys, buckets_})});
  const Value candidates = g.node("Gather", {keys_, g.node("Add", {g.node("Unsqueeze", {start, last}), probes_})});
  const Value matches =
      g.node("Cast", {g.node("Equal", {candidates, g.node("Unsqueeze", {keys, last})})}, {{"to", OnnxGraph::kFloat}});
  const Value row = g.node("Add", {start, g.node("ArgMax", {matches}, {{"axis", 2}, {"keepdims", 0}})});
  const Value factor = g.node("Mul", {g.node("ReduceSum", {matches, last}), g.node("Unsqueeze", {factors, last})});
  return g.node("Mul", {g.node("Gather", {weights_, row}), factor});
}

}  // namespace rectool
