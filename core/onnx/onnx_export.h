#pragma once

#include "core/checkpoint/checkpoint.h"
#include "core/model/graph.h"
#include "core/onnx/onnx_graph.h"

namespace rectool {

// Adds all that `predict` computes, from keys and raw dense values to scores. docs/serving.md has the interface.
void export_model(const Checkpoint& checkpoint, const Graph& graph, const Schema& schema, OnnxGraph& onnx);

}  // namespace rectool
