#pragma once

#include "core/train/cluster_config.h"
#include "core/train/collective.h"
#include "kernels/gpu.h"

namespace rectool {

// Workers that each have a GPU of their own. They sum through NCCL, and meet as they did before.
class NcclCollective final : public Collective {
 public:
  // All workers make theirs together.
  NcclCollective(Collective& group, GpuBackend& gpu, const ClusterConfig& config)
      : group_(group),
        communicator_(gpu.join(group.broadcast(group.is_leader() ? gpu.new_communicator_id() : ""), group.rank(),
                               group.size(), config.startup_timeout_s, config.timeout_s)) {}

  size_t rank() const override { return group_.rank(); }
  size_t size() const override { return group_.size(); }
  void post(std::string part, To receivers) override { group_.post(std::move(part), receivers); }
  Parts collect() override { return group_.collect(); }
  void sum(float* values, size_t count) override { communicator_->sum(values, count); }

 private:
  Collective& group_;
  std::unique_ptr<Communicator> communicator_;
};

}  // namespace rectool
