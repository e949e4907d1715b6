#pragma once

#include <memory>
#include <optional>

#include "core/params/layout.h"

namespace rectool {

class Workspace;
struct OperatorDescription;

using TensorId = size_t;

// A matrix that a model computes or borrows.
struct Tensor {
  std::string name;
  size_t width = 0;
  size_t field_dim = 0;              // a row is width / field_dim vectors, which fm and dot layers pair up
  bool trainable = false;            // whether any parameter lies behind it, so that it needs a gradient
  std::optional<size_t> fixed_rows;  // otherwise it has a row for each of the batch's
  std::optional<size_t> parameter;   // its place in Layout::dense
};

// A step of the computation, written once in Backend operations. It keeps no state: all matrices are the workspace's.
class Operator {
 public:
  Operator() = default;
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator() = default;

  virtual void forward(Workspace& work) const = 0;
  // Called in reverse order, when the gradient of its output is complete. It may overwrite that gradient.
  virtual void backward(Workspace& work) const = 0;
  virtual OperatorDescription describe() const = 0;
};

struct HeadOutputs {
  TensorId predictions = 0;
  TensorId losses = 0;
};

// One line of the summary that training starts with.
struct LayerSummary {
  std::string name;
  std::string type;
  TensorId output = 0;
  size_t parameters = 0;
  size_t per_key = 0;
};

// A checked plan of a model: its operators in order, and the shape of everything. It owns no numbers.
struct Graph {
  std::vector<Tensor> tensors;
  std::vector<std::unique_ptr<const Operator>> operators;
  Layout layout;
  TensorId dense_input = 0;
  std::vector<HeadOutputs> heads;  // by label
  std::vector<LayerSummary> layers;
};

// Each layer's shape and parameter count, for people.
std::string describe(const Graph& graph);

}  // namespace rectool
