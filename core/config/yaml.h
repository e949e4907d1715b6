#pragma once

#include "core/config/node.h"

namespace rectool {

// Throws ConfigError for bad syntax, a repeated key, a second document, or input past the limits.
Node load_yaml(const Path& file);
Node parse_yaml(const std::string& text, const std::string& source, const Path& base);

// Applies "dotted.key=YAML value".
void apply_override(Node& config, std::string_view assignment);

std::string to_yaml(const Node& node);

}  // namespace rectool
