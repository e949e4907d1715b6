#pragma once

#include "core/model/graph.h"

namespace rectool {

// Where and how a tensor and its gradient are kept, if not as floats in memory of their own.
struct TensorStorage {
  // Its columns of the concatenation that it goes into. Its operator writes them directly, so nothing is copied.
  std::optional<Slice> within;
  Storage storage = Storage::kFloat;
};

// Gives a plan for each tensor. With `bf16`, values that pass only from one dense layer to the next are stored as bf16.
std::vector<TensorStorage> plan_storage(const Graph& graph, bool bf16);

}  // namespace rectool
