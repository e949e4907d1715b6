#pragma once

#include "core/model/graph.h"

namespace rectool {

// Where and how a tensor and its gradient are kept, if not as floats in memory of their own.
struct TensorStorage {
  // Its columns of the concatenation that it goes into. Its operator writes them directly, so nothing is copied.
  std::optional<Slice> within;
  Storage storage = Storage::kFloat;
};

// By tensor. With `bf16`, what passes only from one dense layer to the next is stored so.
std::vector<TensorStorage> plan_storage(const Graph& graph, bool bf16);

}  // namespace rectool
