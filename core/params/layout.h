#pragma once

#include <string>
#include <vector>

#include "kernels/random.h"

namespace rectool {

enum class ParameterRole {
  kWeight,
  kBias,       // also a gain: exempt from L1 and L2
  kStatistic,  // a running average: its "gradient" is its distance from the batch's value
};

// The names of the layers that belong to a slot which was added to a trained model start with this.
inline constexpr std::string_view kAddedPrefix = "added.";
inline bool is_added_layer(std::string_view name) { return name.starts_with(kAddedPrefix); }

struct DenseParameter {
  std::string name;
  size_t rows = 0;
  size_t cols = 0;
  ParameterRole role = ParameterRole::kWeight;
  Initializer initializer;
  size_t offset = 0;  // in the one array of all dense parameters

  size_t size() const { return rows * cols; }
};

// One embedding layer's vector within a table's row.
struct TableSegment {
  std::string name;
  size_t column = 0;
  size_t dim = 0;
  Initializer initializer;
};

// A key has one row for all the layers that embed it, so DeepFM's weight and vector cost one lookup.
struct TableLayout {
  std::string name;
  std::vector<TableSegment> segments;

  size_t width() const { return segments.empty() ? 0 : segments.back().column + segments.back().dim; }
};

// All that a store must know about a model.
struct Layout {
  std::vector<DenseParameter> dense;
  std::vector<TableLayout> tables;

  size_t dense_size() const { return dense.empty() ? 0 : dense.back().offset + dense.back().size(); }
};

}  // namespace rectool
