#pragma once

#include "cli/job/runtime.h"
#include "core/train/trainer.h"

namespace rectool {

// Where the time of a run went, over all its workers. Every worker makes one at the same point.
class StageReport {
 public:
  StageReport(const Trainer& trainer, uint64_t steps, Cluster& cluster, const RunContext& context, bool word2vec);

  // The table, and a sentence on what to change.
  std::string describe() const;
  void write(Json& result) const;

 private:
  struct Worker {
    StageSeconds stages;
    Traffic traffic;
    ResourceUse resource_use;
  };

  std::string advice() const;

  std::vector<Worker> workers_;
  size_t rank_;
  size_t slowest_;
  size_t servers_;  // 0 in a local run
  uint64_t steps_;
  Traffic traffic_;
  ResourceUse resource_use_;
  bool oversubscribed_;
  bool word2vec_;
  std::vector<KernelTime> kernels_;
};

}  // namespace rectool
