#include "cli/job/pace.h"

#include <numeric>

#include <cmath>
#include "core/base/text.h"
#include "core/data/reading/spread_sample.h"

namespace rectool {
namespace {

// What a run loses grows about with the square of the updates that are made without seeing each other, and falls with
// its steps. So these are steps for each such update squared. docs/performance.md has the runs behind them.
constexpr double kStepsForAsync = 64;
constexpr double kStepsForGeo = 128;
constexpr double kStepsForGeoAfterEachBatch = 48;
// With many more, a network oscillates however long the run is.
constexpr size_t kMaxTeams = 4;

double estimate_steps(const Job& job, const Dataset& train, Collective& group) {
  const bool counts = group.is_leader() || job.cluster.data_split == DataSplit::kNone;
  const std::vector<double> rows =
      group.gather_values(counts ? take_spread_sample(train.files, train.reading, train.columns).estimated_records : 0);
  // With early stopping, the first epoch may be the best.
  const auto epochs = static_cast<double>(job.train.epochs.value_or(1));
  return std::accumulate(rows.begin(), rows.end(), 0.0) * (1 - job.data.holdout) * epochs /
         static_cast<double>(job.train.batch_size);
}

// Gives the config that suits so many steps, whatever pace the user has given.
ClusterConfig suitable_config(ClusterConfig config, double steps, size_t workers) {
  const double steps_per_square = steps / static_cast<double>(workers * workers);
  if (config.mode == ClusterMode::kGeo && steps_per_square >= kStepsForGeoAfterEachBatch) {
    if (steps_per_square < kStepsForGeo) config.geo_step = 1;
    return config;
  }
  const auto most_teams = static_cast<double>(std::min(workers, kMaxTeams));
  const auto teams = static_cast<size_t>(std::min(std::sqrt(steps / kStepsForAsync), most_teams));
  if (config.mode == ClusterMode::kAsync && teams > 1) {
    if (teams < workers) config.teams = teams;
    return config;
  }
  config.mode = ClusterMode::kSync;
  config.geo_step = config.max_lead = 0;
  return config;
}

std::string describe_pace(const ClusterConfig& config) {
  if (config.mode == ClusterMode::kGeo)
    return "they exchange after every batch, which moves up to four times the bytes";
  if (config.teams)
    return fmt::format("they form {} teams, each of which shares a batch and waits for its slowest member",
                       *config.teams);
  return "they share each batch, as in sync: each step waits for the slowest, and the servers hold the tables";
}

}  // namespace

ClusterConfig fit_pace_to_data(const Job& job, const Dataset& train, Collective& group, Log& log) {
  const ClusterConfig& given = job.cluster;
  if (given.mode == ClusterMode::kSync || group.size() == 1) return given;
  const double steps = estimate_steps(job, train, group);
  const ClusterConfig fitted = suitable_config(given, steps, group.size());
  if (fitted.mode == given.mode && fitted.geo_step == given.geo_step && !fitted.teams) return given;
  const std::string cause =
      fmt::format("{} on {} workers would learn less than a local run{}", name_of(given.mode), group.size(),
                  std::isfinite(steps) ? " from about " + count_of(static_cast<uint64_t>(steps), "step") : "");
  const char* key = given.mode == ClusterMode::kGeo ? "cluster.geo_step" : "cluster.max_staleness";
  if (given.is_pace_given) {
    log.warn("too_many_workers", "{}; leave out {}, or use fewer workers", cause, key);
    return given;
  }
  log.info("{}, so {}; to keep each worker on its own, set {}", cause, describe_pace(fitted), key);
  return fitted;
}

}  // namespace rectool
