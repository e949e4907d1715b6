#pragma once

#include <list>
#include <map>
#include <string>
#include <string_view>

#include "core/base/file.h"
#include "core/base/text.h"

namespace rectool {

// A piece of configuration that remembers where it was written. Scalars stay text until a Section gives them a type.
struct Node {
  enum class Kind { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  std::string key;  // in the map that holds it
  std::string text;
  std::list<Node> items;
  std::string origin;  // "job.yaml:12" or "--set"
  Path base;           // what a relative path is relative to

  Node() = default;
  Node(std::string scalar) : kind(Kind::kScalar), text(std::move(scalar)) {}
  Node(const char* scalar) : Node(std::string(scalar)) {}
  Node(bool flag) : Node(flag ? "true" : "false") {}
  Node(size_t count) : Node(std::to_string(count)) {}
  Node(double number);
  template <class T>
  Node(const std::vector<T>& list) : kind(Kind::kList), items(list.begin(), list.end()) {}
  static Node map(std::initializer_list<std::pair<std::string, Node>> entries = {});

  // Null for an absent key, and for one whose value is null.
  const Node* find(std::string_view name) const;
  const Node* find_dotted(std::string_view dotted) const;
  // Adds the key if it is absent. A list of names first becomes the map that it stands for.
  Node& child(std::string_view name);
  Node& set(std::string_view name, Node value);
  void set_dotted(std::string_view dotted, const Node& value);
  void erase_dotted(std::string_view dotted);

  // Every scalar and list by its dotted key, for comparing two configs.
  std::map<std::string, std::string> flatten() const;
};

}  // namespace rectool
