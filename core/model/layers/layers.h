#pragma once

#include <functional>
#include <set>

#include "core/config/section.h"
#include "core/model/graph_builder.h"

namespace rectool {

// A layer's width must lie in this range.
inline constexpr Count kUnits{1, 1 << 20};

// What a layer of the config is built with.
struct LayerContext {
  Section& options;
  GraphBuilder& builder;
  const Schema& schema;
  // The output of the layer, or the dense slot, that `key` names; builds it if need be.
  std::function<TensorId(std::string_view key, const std::string& name)> resolve;
  std::set<std::string>& used_columns;  // slots and labels
};

// Reads a layer's options, checks its shapes and appends its operators.
using LayerType = TensorId (*)(LayerContext&);

std::span<const Choice<LayerType>> layer_types();

RetrievalOptions read_retrieval_options(Section& options, const RetrievalOptions& usual = {});

}  // namespace rectool
