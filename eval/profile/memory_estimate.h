#pragma once

#include "core/model/graph.h"
#include "core/train/train_config.h"
#include "eval/profile/data_profile.h"

namespace rectool {

// The bytes that a local run on the CPU holds at its peak.
struct MemoryEstimate {
  double tables = 0;
  double dense = 0;
  double batch = 0;    // the layers' values and gradients, and the batch's copy of its rows
  double reading = 0;  // windows of text, and the batches that are built ahead
  double other = 0;    // the program, validation and saving

  double total() const { return tables + dense + batch + reading + other; }
};

MemoryEstimate estimate_memory(const DataProfile& profile, const Graph& graph, const TrainConfig& train,
                               size_t threads);

}  // namespace rectool
