#pragma once

#include "core/config/node.h"

namespace rectool {

// Throws ConfigError for bad syntax, a repeated key, a second document, or input past the limits.
Node load_yaml(const Path& file);
Node parse_yaml(const std::string& text, const std::string& source, const Path& base);

// Reads "dotted.key=value", as --set takes it.
Assignment parse_assignment(std::string_view assignment);

std::string to_yaml(const Node& node);

}  // namespace rectool
