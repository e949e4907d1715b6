#pragma once

#include <list>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/base/file.h"
#include "core/base/text.h"

namespace rectool {

struct Node;

// Where a setting comes from. A later layer overrules an earlier one.
enum class ConfigLayer { kSaved, kFile, kTyped };

// The items of a list or a map, in order. One stays where it is while others come and go, and is found by its key in
// constant time, as a config can name many thousands of slots. So an item's key is fixed once it has been added.
class NodeList {
 public:
  NodeList() = default;
  template <class Iterator>
  NodeList(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(*first);
  }
  NodeList(const NodeList& other) : NodeList(other.begin(), other.end()) {}
  NodeList(NodeList&&) = default;
  NodeList& operator=(const NodeList& other) { return *this = NodeList(other); }
  NodeList& operator=(NodeList&&) = default;

  auto begin() { return nodes_.begin(); }
  auto end() { return nodes_.end(); }
  std::list<Node>::const_iterator begin() const { return nodes_.begin(); }
  std::list<Node>::const_iterator end() const { return nodes_.end(); }
  bool empty() const { return nodes_.empty(); }
  size_t size() const { return nodes_.size(); }
  const Node& front() const { return nodes_.front(); }
  const Node& back() const { return nodes_.back(); }

  // Returns null if no item has that key.
  Node* find(std::string_view key) const;
  Node& push_back(Node node);
  void pop_back();
  void erase(std::string_view key);

 private:
  std::list<Node> nodes_;
  std::unordered_map<std::string, std::list<Node>::iterator> by_key_;
};

// A piece of configuration that remembers where it was written. Scalars stay text until a Section gives them a type.
struct Node {
  enum class Kind { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  std::string key;  // in the map that holds it
  std::string text;
  NodeList items;
  std::string origin;  // "job.yaml:12" or "--set"
  Path base;           // what a relative path is relative to
  ConfigLayer layer = ConfigLayer::kFile;

  Node() = default;
  Node(std::string scalar) : kind(Kind::kScalar), text(std::move(scalar)) {}
  Node(const char* scalar) : Node(std::string(scalar)) {}
  Node(bool flag) : Node(flag ? "true" : "false") {}
  Node(size_t count) : Node(std::to_string(count)) {}
  Node(double number);
  template <class T>
  Node(const std::vector<T>& list) : kind(Kind::kList), items(list.begin(), list.end()) {}
  static Node map(std::initializer_list<std::pair<std::string, Node>> entries = {});

  // Returns null for an absent key, and for one whose value is null.
  const Node* find(std::string_view name) const;
  const Node* find_dotted(std::string_view dotted) const;
  // A name, or a list of names, stands for a map from each of them to no options. This gives that map.
  Node as_entries() const;
  // A word such as `adam` stands for a map with that `type`. This gives that map.
  Node as_typed() const;
  // Adds the key if it is absent. A list of names first becomes the map that it stands for.
  Node& child(std::string_view name);
  Node& set(std::string_view name, Node value);
  void set_dotted(std::string_view dotted, const Node& value);
  void erase_dotted(std::string_view dotted);

  // Sets the layer of this node and of all that it holds.
  void set_layer(ConfigLayer source);

  // Every scalar and list by its dotted key, for comparing two configs.
  std::map<std::string, std::string> flatten() const;
};

// One setting that is laid over a config. A null value unsets the key.
struct Assignment {
  std::string key;  // dotted
  Node value;

  void apply_to(Node& config) const;
};

}  // namespace rectool
