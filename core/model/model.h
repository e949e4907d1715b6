#pragma once

#include "core/model/workspace.h"

namespace rectool {

// A forward pass's results, on the host.
struct Outputs {
  size_t rows = 0;                              // that the operators ran on
  std::vector<std::vector<float>> predictions;  // by label: rows by Label::outputs
  double loss = 0;                              // summed over rows and tasks, each times its weight
  double weight = 0;                            // of the rows
  std::vector<uint64_t> unseen_keys;            // by table; only `predict` sets it
};

// Says whether an optimizer can square the gradient.
bool has_finite_gradient(Parameters& parameters, const Layout& layout, Backend& backend);

// Runs a graph over borrowed parameters. It owns no optimizer, file or socket.
class Model {
 public:
  Model(std::shared_ptr<const Graph> graph, Backend& backend, size_t max_rows,
        Passes passes = Passes::kForwardAndBackward);

  // Gives the keys whose rows a pass over the batch needs. Call it before each pass. It makes room for a batch
  // of more than `max_rows`, as a worker may get that reads only its own blocks.
  const KeySets& keys_of(const Batch& batch);
  // Gives the scores that users see, which are corrected for sampled negatives. One that is not finite is an error.
  const Outputs& predict(const Batch& batch, Parameters& parameters, const Schema& schema);

  // With a seed for dropout it is a training pass. The batch and parameters must stay as they are until `backward`.
  const Outputs& forward(const Batch& batch, Parameters& parameters, std::optional<uint64_t> dropout_seed = {}) {
    start_forward(batch, parameters, dropout_seed);
    return outputs();
  }
  // These two are the halves of `forward`. A GPU goes on with whatever is queued between them, while the host waits for
  // the outputs.
  void start_forward(const Batch& batch, Parameters& parameters, std::optional<uint64_t> dropout_seed);
  const Outputs& outputs();
  double weight() const { return work_->total_weight(); }
  // A tensor of the last forward pass.
  std::vector<float> values(TensorId id) { return download(work_->value(id), work_->storage(id)); }
  // Writes the gradient of Outputs::loss to the parameters.
  void backward();

  // Says whether the last `backward` gave a gradient that an optimizer can square.
  bool gradient_is_finite();
  // Names the first tensor of the last pass that is not finite, or too large to square, and the lines behind it.
  std::string locate_overflow(const Batch& batch, const Schema& schema);

 private:
  std::vector<float> download(ConstMatrix matrix, Storage storage);

  std::shared_ptr<const Graph> graph_;
  size_t max_rows_;
  Passes passes_;
  std::unique_ptr<Workspace> work_;
  Parameters* parameters_ = nullptr;
  Outputs outputs_;
  std::vector<float> losses_;  // by label and row
  bool has_gradients_ = false;
};

}  // namespace rectool
