#pragma once

#include "core/config/scope.h"
#include "core/config/section.h"

namespace rectool {

enum class ClusterMode { kSync, kAsync, kGeo };
std::string_view name_of(ClusterMode mode);

enum class DataSplit { kRows, kFiles, kNone };

// The `cluster` section. The defaults are those of a local run.
struct ClusterConfig {
  ClusterMode mode = ClusterMode::kSync;
  DataSplit data_split = DataSplit::kRows;
  std::optional<bool> nccl;              // by default, wherever it is safe
  std::optional<bool> checkpoint_parts;  // by default, if the tables are large
  size_t geo_step = 0;
  size_t max_lead = 0;         // by how many batches a worker may run ahead of the slowest
  bool is_pace_given = false;  // whether the user chose one of those two
  double timeout_s = 0;
  double startup_timeout_s = 0;
  // In `async`, the workers may form this many teams. A team shares a batch, as all do in `sync`, and waits for no
  // other.
  std::optional<size_t> teams;

  // A round is one batch of each worker.
  size_t updates_per_round(size_t workers) const { return mode == ClusterMode::kSync ? 1 : teams.value_or(workers); }
};

inline size_t team_of(size_t rank, size_t workers, size_t teams) { return rank * teams / workers; }

inline constexpr double kStartupTimeout = 600;

ClusterConfig read_cluster_config(Section cluster, std::string_view default_mode);

ScopeRules cluster_scopes();

}  // namespace rectool
