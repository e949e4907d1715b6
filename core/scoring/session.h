#pragma once

#include "core/model/host_backend.h"
#include "core/model/model.h"
#include "core/scoring/frozen_parameters.h"

namespace rectool {

struct SessionOptions {
  size_t max_rows = 256;  // in one batch
  size_t threads = 1;     // including the caller's
  std::function<std::unique_ptr<Backend>(ThreadPool&)> open_backend = make_backend;
};

// Scores rows with a FrozenModel. A session belongs to one thread. It packs the dense weights for its backend once, and
// reuses its buffers from batch to batch.
class Session {
 public:
  explicit Session(std::shared_ptr<const FrozenModel> model, const SessionOptions& options = {});

  // Other work, such as reading files, can share the session's threads.
  ThreadPool& pool() { return pool_; }

  // The batch must have the model's schema. The result is valid until the next call.
  const Outputs& score(const Batch& batch);
  // Gives a tensor's values for the last batch.
  std::vector<float> values(TensorId tensor) { return network_.values(tensor); }

 private:
  std::shared_ptr<const FrozenModel> model_;
  size_t max_rows_;
  ThreadPool pool_;
  std::unique_ptr<Backend> backend_;
  Model network_;
  FrozenParameters parameters_;
};

}  // namespace rectool
