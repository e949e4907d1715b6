#pragma once

#include "core/onnx/onnx_graph.h"
#include "core/params/store.h"

namespace rectool {

// An embedding table with its index, as constants. The rows are ordered by their key modulo a prime, so a key can only
// be in the few that start at its bucket. ONNX's own map, LabelEncoder, is an attribute: it could not be external data.
class OnnxTable {
 public:
  OnnxTable(OnnxGraph& graph, RowBlock rows, size_t width);

  // For keys and factors of [rows, n], it gives the keys' rows times their factors, [rows, n, width]. A key that has no
  // row gives zeros.
  OnnxGraph::Value look_up(const OnnxGraph::Value& keys, const OnnxGraph::Value& factors) const;

 private:
  OnnxGraph& graph_;
  OnnxGraph::Value buckets_;
  OnnxGraph::Value starts_;
  OnnxGraph::Value probes_;
  OnnxGraph::Value keys_;
  OnnxGraph::Value weights_;
};

}  // namespace rectool
