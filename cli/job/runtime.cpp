#include "cli/job/runtime.h"

#include "cli/launch/gpu_probes.h"
#include "core/base/machine.h"
#include "core/gpu/mirrored_store.h"
#include "core/gpu/nccl_collective.h"
#include "core/gpu/nccl_conditions.h"
#include "core/gpu/resident_store.h"
#include "core/params/local_store.h"
#include "kernels/cpu/cpu_backend.h"
#include "net/params/geo_store.h"
#include "net/params/remote_store.h"
#include "net/params/replica_store.h"

namespace rectool {
namespace {

// A `cluster` section says how workers share a job, so a local run has no use for it. Evaluation has no mode.
ClusterConfig effective_config(const ClusterConfig& config, Access access, Cluster& cluster) {
  if (cluster.client() == nullptr) return {};
  return access == Access::kTrain ? config : ClusterConfig{.data_split = config.data_split};
}

// Workers on one host take its cards in turn.
std::unique_ptr<GpuBackend> open_chosen_gpu(const GpuConfig& config, const Placement& placement, size_t count,
                                            ThreadPool& pool) {
  const size_t device = config.device.value_or(placement.local_rank.value_or(placement.rank) % count);
  std::unique_ptr<GpuBackend> gpu = open_gpu(device, config.precision, pool);
  if (environment("RECTOOL_TIME_KERNELS")) gpu->time_kernels();
  return gpu;
}

std::unique_ptr<ParameterStore> make_host_store(const Job& job, const ShardSetup& model, const ClusterConfig& config,
                                                Client* client, Backend& backend, ThreadPool& pool) {
  if (client == nullptr) return std::make_unique<LocalStore>(model.layout, model.optimizers, model.seed, backend, pool);
  if (job.word2vec) return std::make_unique<ReplicaStore>(model, config.geo_step, *client, backend, pool);
  if (config.mode == ClusterMode::kGeo)
    return std::make_unique<GeoStore>(model, config.geo_step, *client, backend, pool);
  return std::make_unique<RemoteStore>(model, *client, backend);
}

}  // namespace

size_t thread_count(const Job& job, const Placement& placement) {
  // A launcher that has bound this process to some cores has done the sharing already.
  const size_t share = std::min(usable_cores(), host_cores(placement) / placement.on_this_host);
  return job.train.threads.value_or(std::max<size_t>(share, 1));
}

Runtime::Runtime(const Job& job, const ClusterConfig& config, Access access, Cluster& cluster, Log& log)
    : cluster_config_(effective_config(config, access, cluster)),
      pool_(thread_count(job, cluster.placement())),
      host_(make_backend(pool_)),
      visible_gpus_(job.train.gpu ? require_gpu(job.train.gpu->device.value_or(0)) : 0),
      gpu_(job.train.gpu ? open_chosen_gpu(*job.train.gpu, cluster.placement(), visible_gpus_, pool_) : nullptr),
      model_(job.model.graph->heads.empty()
                 ? std::nullopt
                 : std::make_optional<Model>(job.model.graph, backend(), job.train.batch_size)),
      store_(make_store(job, access, cluster, log)),
      context_{{cluster.group(), cluster_config_, pool_, log, job.train.batch_size}, backend(), *store_} {}

std::unique_ptr<ParameterStore> Runtime::make_store(const Job& job, Access access, Cluster& cluster, Log& log) {
  const ShardSetup model{.layout = job.model.graph->layout,
                         .optimizers = access == Access::kTrain ? job.train.optimizers : Optimizers(),
                         .seed = job.train.seed,
                         .teams = cluster_config_.updates_per_round(cluster.group().size())};
  if (!gpu_) return make_host_store(job, model, cluster_config_, cluster.client(), *host_, pool_);
  if (cluster.client() == nullptr && !job.train.gpu->tables_on_host) {
    return std::make_unique<ResidentStore>(model.layout, model.optimizers, model.seed, job.train.gpu->table_bytes,
                                           *gpu_, pool_);
  }
  ShardSetup elsewhere = model;
  if (keeps_dense_on_gpu(job, access, cluster, log)) elsewhere.layout.dense.clear();
  return std::make_unique<MirroredStore>(
      model.layout, model.optimizers, model.seed,
      make_host_store(job, elsewhere, cluster_config_, cluster.client(), *host_, pool_),
      nccl_ ? *nccl_ : cluster.group(), *gpu_, pool_);
}

// Joins NCCL if that is what it takes. Clipping needs the whole gradient in one place.
bool Runtime::keeps_dense_on_gpu(const Job& job, Access access, Cluster& cluster, Log& log) {
  Collective& group = cluster.group();
  if (access == Access::kRead) return true;
  if (cluster_config_.mode != ClusterMode::kSync || job.train.optimizers.clip_norm) return false;
  if (group.size() == 1) return true;
  if (cluster_config_.nccl == false) return false;
  const std::vector<GpuWorker> workers = group.gather_values(
      GpuWorker{hash_text(gpu_->identity()), hash_text(host_name()), visible_gpus_, cluster.has_key() ? 1U : 0U});
  if (const std::optional<std::string> reason = reason_against_nccl(workers, cluster_config_.nccl == true)) {
    log.info("the servers sum the dense gradients, since {}", *reason);
    return false;
  }
  nccl_ = std::make_unique<NcclCollective>(group, *gpu_, cluster_config_);
  log.info("NCCL sums the dense gradients of {}", count_of(group.size(), "GPU"));
  return true;
}

std::string Runtime::describe() const {
  return fmt::format("{}, {}", count_of(pool_.size(), "thread"), backend().name());
}

SessionOptions session_options(const Job& job) {
  SessionOptions options{.max_rows = job.train.batch_size, .threads = thread_count(job)};
  if (const std::optional<GpuConfig> gpu = job.train.gpu) {
    options.open_backend = [gpu](ThreadPool& pool) {
      return open_chosen_gpu(*gpu, {}, require_gpu(gpu->device.value_or(0)), pool);
    };
  }
  return options;
}

std::string describe_build() {
  const std::optional<CudaBuild> cuda = cuda_build();
  return fmt::format(
      "rectool {}\n  instruction sets: {} (this machine: {})\n  devices: cpu{}\n  compression: gzip, zstd\n  "
      "checkpoint "
      "format: {}\n  cluster protocol: {}\n",
      RECTOOL_VERSION, list_names(names_of(instruction_sets())), supported_instruction_sets().front(),
      cuda ? fmt::format(", cuda (CUDA {}, architectures {})", cuda_version(cuda->runtime), cuda->architectures) : "",
      kCheckpointFormat, kProtocolVersion);
}

}  // namespace rectool
