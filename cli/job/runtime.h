#pragma once

#include "cli/job/job.h"
#include "cli/launch/cluster.h"
#include "core/model/host_backend.h"
#include "core/scoring/session.h"
#include "core/train/run_context.h"

namespace rectool {

// The one place that picks implementations, and the owner of all that a job runs on.
class Runtime {
 public:
  // All the workers of `cluster` make theirs together.
  Runtime(const Job& job, const ClusterConfig& config, Access access, Cluster& cluster, Log& log);

  const RunContext& context() const { return context_; }
  // Only a job with labels has a model of this kind.
  Model& model() { return *model_; }
  // Gives a phrase such as "2 threads, avx2".
  std::string describe() const;

 private:
  Backend& backend() const { return gpu_ ? *gpu_ : *host_; }
  std::unique_ptr<ParameterStore> make_store(const Job& job, Access access, Cluster& cluster, Log& log);
  bool keeps_dense_on_gpu(const Job& job, Access access, Cluster& cluster, Log& log);

  ClusterConfig cluster_config_;
  ThreadPool pool_;
  std::unique_ptr<Backend> host_;
  size_t visible_gpus_;
  std::unique_ptr<GpuBackend> gpu_;
  std::optional<Model> model_;  // before the store, whose tables take what is left of a GPU
  std::unique_ptr<Collective> nccl_;
  std::unique_ptr<ParameterStore> store_;
  RunContext context_;
};

// By default a worker takes its share of the cores.
size_t thread_count(const Job& job, const Placement& placement = {});

// Gives the options of a Session that scores on the job's device and threads.
SessionOptions session_options(const Job& job);

// Gives the text of --version.
std::string describe_build();

}  // namespace rectool
