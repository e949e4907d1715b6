#include "cli/runtime.h"

#include <unistd.h>

#include <csignal>

#include "cli/launcher.h"
#include "core/base/machine.h"
#include "core/params/local_store.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/reference/reference_backend.h"
#include "net/geo_store.h"
#include "net/remote_store.h"

namespace rectool {
namespace {

// A signal handler can reach nothing but a global.
std::atomic<int> stop_signal = 0;

Names supported_instruction_sets() {
  Names names;
  for (const InstructionSet& set : instruction_sets()) {
    if (set.supported) names.emplace_back(set.name);
  }
  return names;
}

// A job's `cluster` section says how workers share it, so a local run has no use for it. Evaluation has no mode.
ClusterConfig effective_config(const Job& job, Access access, Cluster& cluster) {
  if (cluster.client() == nullptr) return {};
  return access == Access::kTrain ? job.cluster : ClusterConfig{.data_split = job.cluster.data_split};
}

std::unique_ptr<ParameterStore> make_store(const Job& job, Access access, const ClusterConfig& config, Client* client,
                                           Backend& backend, ThreadPool& pool) {
  ShardSetup model{.layout = job.model.graph->layout,
                   .optimizers = access == Access::kTrain ? job.train.optimizers : Optimizers(),
                   .seed = job.train.seed,
                   .synchronous = config.mode == ClusterMode::kSync};
  if (client == nullptr) return std::make_unique<LocalStore>(model.layout, model.optimizers, model.seed, backend, pool);
  if (config.mode == ClusterMode::kGeo)
    return std::make_unique<GeoStore>(model, config.geo_step, *client, backend, pool);
  if (!model.synchronous) model.delay = client->size() * (config.prefetch ? 2 : 1) - 1;
  return std::make_unique<RemoteStore>(model, config.prefetch, *client, backend);
}

}  // namespace

std::unique_ptr<Backend> make_backend(ThreadPool& pool) {
  const Names supported = supported_instruction_sets();
  const std::string name = environment("RECTOOL_ISA").value_or(supported.front());
  if (name == "reference") return std::make_unique<ReferenceBackend>();
  if (std::ranges::count(supported, name) == 0) {
    throw ConfigError("RECTOOL_ISA: this machine cannot run {}\n  unset it, or choose reference, {}", quote(name),
                      list_names(supported));
  }
  const std::vector<InstructionSet> sets = instruction_sets();
  return make_cpu_backend(pool, sets[*find_named(sets, name)]);
}

size_t host_cores(const Placement& placement) {
  return placement.kind == Placement::Kind::kHosting ? sysconf(_SC_NPROCESSORS_CONF) : usable_cores();
}

size_t thread_count(const Job& job, const Placement& placement) {
  // A launcher that has bound this process to some cores has done the sharing already.
  const size_t share = std::min(usable_cores(), host_cores(placement) / placement.on_this_host);
  return job.train.threads.value_or(std::max<size_t>(share, 1));
}

Runtime::Runtime(const Job& job, Access access, Cluster& cluster, Log& log)
    : cluster_config_(effective_config(job, access, cluster)),
      pool_(thread_count(job, cluster.placement())),
      backend_(make_backend(pool_)),
      store_(make_store(job, access, cluster_config_, cluster.client(), *backend_, pool_)),
      engine_{*backend_, *store_, cluster.group(), cluster_config_, pool_, log, job.train.batch_size, stop_signal} {
  if (!job.word2vec) model_.emplace(job.model.graph, *backend_, job.train.batch_size);
}

std::string Runtime::describe() const {
  return fmt::format("{}, {}", count_of(pool_.size(), "thread"), backend_->name());
}

void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { stop_signal = signal; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

std::string describe_build() {
  return fmt::format(
      "rectool {}\n  instruction sets: {} (this machine: {})\n  devices: cpu\n  compression: gzip, zstd\n  checkpoint "
      "format: {}\n  cluster protocol: {}\n",
      RECTOOL_VERSION, list_names(names_of(instruction_sets())), supported_instruction_sets().front(),
      kCheckpointFormat, kProtocolVersion);
}

}  // namespace rectool
