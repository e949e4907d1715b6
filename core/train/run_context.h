#pragma once

#include "core/base/log.h"
#include "core/model/model.h"
#include "core/train/cluster_config.h"
#include "core/train/collective.h"
#include "kernels/thread_pool.h"

namespace rectool {

// What one worker needs to take its part in a pass over data. It borrows all of it.
struct WorkerContext {
  Collective& group;
  ClusterConfig cluster;
  ThreadPool& pool;
  Log& log;
  size_t batch_size;
};

// Adds the device and the parameters of a run.
struct RunContext : WorkerContext {
  Backend& backend;
  ParameterStore& store;
};

}  // namespace rectool
