#include "core/train/cluster_config.h"

namespace rectool {
namespace {

// Geo workers meet at each exchange anyway. A short lead hides their jitter, and keeps Ctrl-C and the log prompt.
constexpr size_t kGeoLead = 16;

}  // namespace

ScopeRules cluster_scopes() {
  static constexpr auto kRules = std::to_array<ScopeRule>({
      {"cluster.data_split", kMachineScope.not_inherited_by(kScoring)},
      {"cluster.timeout_s", kMachineScope},
      {"cluster.startup_timeout_s", kMachineScope},
      {"cluster", kRunningScope},
  });
  return kRules;
}

ClusterConfig read_cluster_config(Section cluster, std::string_view default_mode) {
  constexpr Interval kSeconds{.low = 0.5, .high = 1e7};
  const Names modes{"sync", "async", "geo"};
  const size_t mode = cluster.choose("mode", modes, default_mode);
  ClusterConfig config{.mode = static_cast<ClusterMode>(mode)};
  if (config.mode == ClusterMode::kSync && cluster.has("nccl")) config.nccl = cluster.flag("nccl", true);
  if (config.mode == ClusterMode::kAsync) {
    config.max_lead = cluster.count("max_staleness", 2, {0, 256});
  }
  if (config.mode == ClusterMode::kGeo) {
    config.geo_step = cluster.count("geo_step", 4, {1});
    config.max_lead = kGeoLead;
  }
  config.data_split = static_cast<DataSplit>(cluster.choose("data_split", {"rows", "files", "none"}, "rows"));
  config.timeout_s = cluster.number("timeout_s", 60, kSeconds);
  config.startup_timeout_s = cluster.number("startup_timeout_s", kStartupTimeout, kSeconds);
  cluster.finish(fmt::format("{} mode", modes[mode]), "mode");
  return config;
}

DataShare share_of(const DatasetPtr& data, size_t batch_size, bool one_update, DataSplit split, size_t rank,
                   size_t workers) {
  // A worker with files of its own must get on with them, however small the batch.
  size_t round = one_update ? batch_size : batch_size * workers;
  if (split != DataSplit::kRows) round = std::max(round, workers);
  const size_t first = round * rank / workers;
  const size_t count = round * (rank + 1) / workers - first;
  if (split == DataSplit::kRows) return {data, {.batch_size = count, .before = first, .after = round - first - count}};
  return {split == DataSplit::kFiles ? every_nth_file(*data, rank, workers) : data,
          {.batch_size = count, .first_position = first}};
}

}  // namespace rectool
