#include "core/config/node.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"

namespace rectool {
namespace {

void flatten_into(const Node& node, const std::string& key, std::map<std::string, std::string>& flat) {
  if (node.kind == Node::Kind::kMap) {
    for (const Node& item : node.items) flatten_into(item, key.empty() ? item.key : key + "." + item.key, flat);
  } else if (node.kind == Node::Kind::kList) {
    std::string list;
    for (const Node& item : node.items) list += (list.empty() ? "" : ", ") + item.text;
    flat[key] = "[" + list + "]";
  } else if (node.kind == Node::Kind::kScalar) {
    flat[key] = node.text;
  }
}

// These keys may be written as one word, which stands for a map. A setting inside one of them needs that map.
void expand_short_form(Node& config, std::string_view key) {
  const auto expand = [&](std::initializer_list<std::string> parents, Node (Node::*long_form)() const) {
    for (const std::string& parent : parents) {
      const Node* given = key.starts_with(parent + ".") ? config.find_dotted(parent) : nullptr;
      if (given != nullptr && given->kind == Node::Kind::kScalar) config.set_dotted(parent, (given->*long_form)());
    }
  };
  expand({"train.optimizer", "train.sparse_optimizer", "train.schedule"}, &Node::as_typed);
  expand({"data.label", "data.sparse", "data.dense"}, &Node::as_entries);
}

}  // namespace

Node* NodeList::find(std::string_view key) const {
  const auto found = by_key_.find(std::string(key));
  return found == by_key_.end() ? nullptr : &*found->second;
}

Node& NodeList::push_back(Node node) {
  const auto added = nodes_.insert(nodes_.end(), std::move(node));
  by_key_.try_emplace(added->key, added);
  return *added;
}

void NodeList::pop_back() {
  if (find(back().key) == &back()) by_key_.erase(back().key);
  nodes_.pop_back();
}

void NodeList::erase(std::string_view key) {
  if (const auto entry = by_key_.extract(std::string(key))) nodes_.erase(entry.mapped());
}

Node::Node(double number) : Node(fmt::format("{}", number)) {}

Node Node::map(std::initializer_list<std::pair<std::string, Node>> entries) {
  Node node;
  node.kind = Kind::kMap;
  for (const auto& entry : entries) node.set(entry.first, entry.second);
  return node;
}

const Node* Node::find(std::string_view name) const {
  const Node* found = items.find(name);
  return kind != Kind::kMap || found == nullptr || found->kind == Kind::kNull ? nullptr : found;
}

const Node* Node::find_dotted(std::string_view dotted) const {
  const Node* node = this;
  for_each_piece(dotted, ".", [&](std::string_view name) { node = node == nullptr ? nullptr : node->find(name); });
  return node;
}

Node Node::as_entries() const {
  if (kind == Kind::kMap) return *this;
  Node entries = *this;
  entries.kind = Kind::kMap;
  entries.text.clear();
  entries.items = {};
  const auto add = [&](Node name) {
    name.key = std::exchange(name.text, "");
    name.kind = Kind::kMap;
    if (entries.items.find(name.key) == nullptr) entries.items.push_back(std::move(name));
  };
  if (kind == Kind::kScalar) add(*this);
  for (const Node& item : items) add(item);
  return entries;
}

Node Node::as_typed() const {
  Node map = Node::map({{"type", *this}});
  map.origin = origin;
  map.layer = layer;
  return map;
}

Node& Node::child(std::string_view name) {
  if (kind == Kind::kScalar) {
    throw ConfigError("cannot set {} inside {}, which is the single value {}", quote(name), quote(key), quote(text));
  }
  if (kind == Kind::kList) *this = as_entries();
  kind = Kind::kMap;
  if (Node* found = items.find(name)) return *found;
  Node added;
  added.key = name;
  return items.push_back(std::move(added));
}

Node& Node::set(std::string_view name, Node value) {
  value.key = name;
  return child(name) = std::move(value);
}

void Node::set_dotted(std::string_view dotted, const Node& value) {
  const size_t dot = dotted.find('.');
  if (dot == std::string_view::npos) {
    set(dotted, value);
    return;
  }
  Node& parent = child(dotted.substr(0, dot));
  if (parent.origin.empty()) parent.origin = value.origin;
  parent.layer = std::max(parent.layer, value.layer);
  parent.set_dotted(dotted.substr(dot + 1), value);
}

void Node::erase_dotted(std::string_view dotted) {
  const size_t dot = dotted.find('.');
  if (dot == std::string_view::npos) {
    items.erase(dotted);
  } else if (find(dotted.substr(0, dot)) != nullptr) {
    child(dotted.substr(0, dot)).erase_dotted(dotted.substr(dot + 1));
  }
}

void Node::set_layer(ConfigLayer source) {
  layer = source;
  for (Node& item : items) item.set_layer(source);
}

void Assignment::apply_to(Node& config) const {
  expand_short_form(config, key);
  const Node* before = config.find_dotted(key);
  Node after = value;
  // Repeating a section's type or mode chooses nothing new, so it overrules none of the section's keys.
  const bool chooses = key.ends_with(".type") || key.ends_with(".mode");
  if (chooses && before != nullptr && before->kind == Node::Kind::kScalar && before->text == value.text)
    after.layer = before->layer;
  config.set_dotted(key, after);
}

std::map<std::string, std::string> Node::flatten() const {
  std::map<std::string, std::string> flat;
  flatten_into(*this, "", flat);
  return flat;
}

}  // namespace rectool
