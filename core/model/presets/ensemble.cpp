#include "core/model/presets/ensemble.h"

#include <fmt/format.h>

#include "core/base/text.h"

namespace rectool {
namespace {

std::string name_in_member(const std::string& layer, size_t member) {
  return member == 1 ? layer : fmt::format("member{}_{}", member, layer);
}

Node layer_in_member(Node layer, size_t member) {
  for (Node& option : layer.items) {
    if (option.key != "input" && option.key != "gate" && option.key != "target") continue;
    if (option.kind == Node::Kind::kScalar) option.text = name_in_member(option.text, member);
    for (Node& item : option.items) item.text = name_in_member(item.text, member);
  }
  return layer;
}

}  // namespace

bool is_of_later_member(std::string_view layer) {
  constexpr std::string_view kPrefix = "member";
  return layer.starts_with(kPrefix) && parse_canonical(layer.substr(0, layer.find('_')).substr(kPrefix.size()));
}

void add_member(Node& layers, const Node& own, const std::string& logit, size_t votes) {
  Node head = layers.items.back();
  layers.items.pop_back();
  for (const Node& layer : own.items) layers.set(layer.key, layer);
  const Node& given = *head.find("input");
  Names inputs(given.items.empty() ? 1 : 0, given.text);
  for (const Node& input : given.items) inputs.push_back(input.text);
  inputs.insert(inputs.end(), votes, logit);
  head.set("input", inputs);
  head.set("ensemble", true);
  layers.set(head.key, head);
}

Node as_ensemble(const Node& layers, size_t members) {
  if (members == 1) return layers;
  const auto is_head = [](const Node& layer) { return layer.find("type")->text == "head"; };
  Node all = Node::map();
  for (size_t member = 1; member <= members; ++member) {
    for (const Node& layer : layers.items) {
      if (!is_head(layer)) all.set(name_in_member(layer.key, member), layer_in_member(layer, member));
    }
  }
  for (const Node& layer : layers.items) {
    if (!is_head(layer)) continue;
    std::vector<std::string> inputs;
    for (size_t member = 1; member <= members; ++member)
      inputs.push_back(name_in_member(layer.find("input")->text, member));
    Node& head = all.set(layer.key, layer);
    head.set("input", inputs);
    head.set("ensemble", true);
  }
  return all;
}

}  // namespace rectool
