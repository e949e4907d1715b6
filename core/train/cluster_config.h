#pragma once

#include "core/config/scope.h"
#include "core/config/section.h"
#include "core/data/batch_stream.h"

namespace rectool {

enum class ClusterMode { kSync, kAsync, kGeo };
enum class DataSplit { kRows, kFiles, kNone };

// The `cluster` section. The defaults are those of a local run.
struct ClusterConfig {
  ClusterMode mode = ClusterMode::kSync;
  DataSplit data_split = DataSplit::kRows;
  std::optional<bool> nccl;  // by default, wherever it is safe
  size_t geo_step = 0;
  size_t max_lead = 0;  // by how many batches a worker may run ahead of the slowest
  double timeout_s = 0;
  double startup_timeout_s = 0;
};

inline constexpr double kStartupTimeout = 600;

ClusterConfig read_cluster_config(Section cluster, std::string_view default_mode);

// Describes what one worker reads of a dataset.
struct DataShare {
  DatasetPtr data;
  StreamOptions options;
};

// In a round every worker takes one batch. With `one_update` they share `batch_size` rows, else each takes as many.
DataShare share_of(const DatasetPtr& data, size_t batch_size, bool one_update, DataSplit split, size_t rank,
                   size_t workers);

ScopeRules cluster_scopes();

}  // namespace rectool
