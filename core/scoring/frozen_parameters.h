#pragma once

#include "core/params/store.h"
#include "core/scoring/frozen_model.h"
#include "kernels/backend.h"
#include "kernels/thread_pool.h"

namespace rectool {

// Gives a FrozenModel's weights to one backend, a batch at a time. The arguments must outlive the object.
class FrozenParameters {
 public:
  FrozenParameters(const FrozenModel& model, Backend& backend, ThreadPool& pool);

  // The result is valid until the next call. It has no room for gradients.
  Parameters& pull(const KeySets& keys);

 private:
  const FrozenModel& model_;
  Backend& backend_;
  ThreadPool& pool_;
  Buffer<float> dense_on_device_;
  std::vector<float> row_weights_;
  Parameters parameters_;
};

}  // namespace rectool
