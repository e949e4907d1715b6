#pragma once

#include "core/model/presets/preset_builder.h"

namespace rectool {

struct Transformer {
  size_t width = 0;
  size_t blocks = 1;
  size_t heads = 1;
  size_t feed_forward = 0;
  double dropout = 0;
  bool causal = false;
  bool normalizes_first = true;  // Otherwise a layer norm follows each sum.
};

// Takes what the model's options do not say from `usual`.
Transformer read_transformer(Section& model, Transformer usual);
// The names of its layers start with `prefix`. It returns the last.
std::string add_transformer(PresetBuilder& s, const std::string& prefix, std::string input, const Transformer& options);

// Says whether the preset ranks a row's item against the user's history.
inline bool ranks_with_history(std::string_view name) { return name == "din" || name == "bst"; }

void din(PresetBuilder& s);
void bst(PresetBuilder& s);

}  // namespace rectool
