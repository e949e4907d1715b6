#pragma once

#include "core/checkpoint/checkpoint.h"
#include "core/model/graph.h"
#include "core/onnx/onnx_graph.h"

namespace rectool {

// Adds all that `predict` computes, from keys and raw dense values to scores. Of a model that retrieves items it adds
// the user's tower. docs/onnx.md has the interface.
void export_model(const Checkpoint& checkpoint, const Graph& graph, const Schema& data_schema, OnnxGraph& onnx);

}  // namespace rectool
