#pragma once

#include <initializer_list>
#include <pugixml.hpp>
#include <string>
#include <utility>

#include "core/base/text.h"

namespace rectool {

// A place in a page. Pages are built as trees and never from markup, so no text can become anything else.
class Element {
 public:
  using Attributes = std::initializer_list<std::pair<const char*, std::string>>;

  explicit Element(pugi::xml_node node) : node_(node) {}

  // Appends a child, and returns it.
  Element add(const char* tag, Attributes attributes, std::string_view text = "") {
    pugi::xml_node child = node_.append_child(tag);
    for (const auto& [name, value] : attributes) child.append_attribute(name) = value.c_str();
    // Even no text: HTML does not take <td/> for a closed element, and `meta` has no end tag.
    if (std::string_view(tag) != "meta")
      child.append_child(pugi::node_pcdata).set_value(printable_message(text).c_str());
    return Element(child);
  }
  Element add(const char* tag) { return add(tag, {}); }

  void clear() { node_.remove_children(); }

 private:
  pugi::xml_node node_;
};

}  // namespace rectool
