#include "core/train/cluster_config.h"

namespace rectool {
namespace {

// Geo workers meet at each exchange anyway. A short lead hides their jitter, and keeps Ctrl-C and the log prompt.
constexpr size_t kGeoLead = 16;
constexpr std::array<std::string_view, 3> kModeNames{"sync", "async", "geo"};
constexpr size_t kDefaultGeoStep = 4;
constexpr size_t kDefaultStaleness = 2;

}  // namespace

std::string_view name_of(ClusterMode mode) { return kModeNames.at(static_cast<size_t>(mode)); }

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
  const Names modes(kModeNames.begin(), kModeNames.end());
  const size_t mode = cluster.choose("mode", modes, default_mode);
  ClusterConfig config{.mode = static_cast<ClusterMode>(mode)};
  if (config.mode == ClusterMode::kSync && cluster.has("nccl")) config.nccl = cluster.flag("nccl", true);
  if (config.mode == ClusterMode::kAsync) {
    const std::optional<size_t> given = cluster.count("max_staleness", {0, 256});
    config.max_lead = given.value_or(kDefaultStaleness);
    config.is_pace_given = given.has_value();
  }
  if (config.mode == ClusterMode::kGeo) {
    const std::optional<size_t> given = cluster.count("geo_step", {1});
    config.geo_step = given.value_or(kDefaultGeoStep);
    config.max_lead = kGeoLead;
    config.is_pace_given = given.has_value();
  }
  if (cluster.has("checkpoint_parts")) config.checkpoint_parts = cluster.flag("checkpoint_parts", true);
  config.data_split = static_cast<DataSplit>(cluster.choose("data_split", {"rows", "files", "none"}, "rows"));
  config.timeout_s = cluster.number("timeout_s", 60, kSeconds);
  config.startup_timeout_s = cluster.number("startup_timeout_s", kStartupTimeout, kSeconds);
  cluster.finish(fmt::format("{} mode", modes[mode]), "mode");
  return config;
}

}  // namespace rectool
