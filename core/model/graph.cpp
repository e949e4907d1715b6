#include "core/model/graph.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/model/presets/ensemble.h"

namespace rectool {

std::vector<std::pair<size_t, size_t>> PairSet::pairs() const {
  std::vector<std::pair<size_t, size_t>> places;
  for (size_t first = 0; first < slots.size(); ++first) {
    for (size_t second = first + 1; second < slots.size(); ++second) places.emplace_back(first, second);
  }
  return places;
}

TextTable layer_table(const Graph& graph) {
  TextTable table("<<>>");
  table.add({"layer", "type", "output", "parameters"});
  for (const LayerSummary& layer : graph.layers) {
    if (is_of_later_member(layer.name)) continue;
    const Tensor& output = graph.tensors[layer.output];
    const std::string shape = output.field_dim == output.width
                                  ? std::to_string(output.width)
                                  : fmt::format("{} x {}", output.width / output.field_dim, output.field_dim);
    Names counts;
    if (layer.parameters > 0) counts.push_back(with_commas(layer.parameters));
    if (layer.per_key > 0) counts.push_back(fmt::format("{} per key", layer.per_key));
    table.add({printable(layer.name), layer.type, output.sequence ? shape + " per entry" : shape, list_names(counts)});
  }
  return table;
}

std::string describe(const Graph& graph) {
  const bool has_members = std::ranges::any_of(graph.layers, is_of_later_member, &LayerSummary::name);
  return fmt::format("{}\n  {}{} and {}", layer_table(graph).str(), has_members ? "with the other members: " : "",
                     count_of(graph.layout.dense_size(), "dense parameter"),
                     count_of(graph.layout.tables.size(), "table"));
}

}  // namespace rectool
