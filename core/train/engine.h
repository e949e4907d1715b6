#pragma once

#include <atomic>

#include "core/base/log.h"
#include "core/data/batch_stream.h"
#include "core/model/model.h"

namespace rectool {

// What passes over data run on. Whoever makes one owns its parts.
struct Engine {
  Model& model;
  ParameterStore& store;
  ThreadPool& pool;
  Log& log;
  size_t batch_size;
  const std::atomic<int>& stop_signal;  // nonzero once the user has asked to stop
};

// The counts of a pass without training.
struct ScoreTotals {
  uint64_t rows = 0;
  uint64_t skipped = 0;
  std::vector<uint64_t> keys;    // by table: the different keys of each batch, added up
  std::vector<uint64_t> unseen;  // those of them that had no row
};

// Predicts every row of `data`, in source order, and changes nothing. A prediction that is not finite is an error.
ScoreTotals score(const Engine& engine, const DatasetPtr& data,
                  const std::function<void(const Batch&, const Outputs&)>& take);

}  // namespace rectool
