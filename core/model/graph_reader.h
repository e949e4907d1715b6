#pragma once

#include "core/config/section.h"
#include "core/data/schema.h"
#include "core/model/graph.h"

namespace rectool {

struct ModelConfig {
  std::string type;
  Node as_graph;  // the `model` section of type graph that it stands for
  std::shared_ptr<const Graph> graph;
};

// Reads the `model` section: a preset, or layers in any order. Unknown names, cycles, shapes that do not fit, and
// layers, slots or labels that play no part are ConfigErrors.
ModelConfig read_model_config(Section model, const Schema& schema);

// Lists all the values of model.type.
Names model_types();

}  // namespace rectool
