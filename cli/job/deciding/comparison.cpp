#include "cli/job/deciding/comparison.h"

#include "cli/job/deciding/scratch_run.h"
#include "core/data/files/listing.h"

namespace rectool {
namespace {

constexpr std::string_view kGiveData = "name rows that neither has trained on with --data";

void require_same_task(const Job& a, const Job& b) {
  if (a.word2vec || b.word2vec) throw ConfigError("word2vec has no rows to be compared on\n  use `eval --questions`");
  const auto task_of = [](const Job& job) {
    return job.eval.ranking ? "lists of " + quote(job.eval.ranking->label) : quote(job.data.schema.labels.front().name);
  };
  if (task_of(a) != task_of(b))
    throw ConfigError("A predicts {} and B {}, so they cannot be compared", task_of(a), task_of(b));
  if (a.monitor.key.empty())
    throw ConfigError("no metric has a better and a worse\n  name one with --set eval.metrics");
}

void require_same_rule(const Job& a, const Job& b) {
  if (a.eval.ranking && a.eval.ranking->drops_seen != b.eval.ranking->drops_seen)
    throw ConfigError(
        "the lists of one leave out seen items, and the other's may not\n  choose for both with --set eval.seen=keep "
        "or drop");
}

void require_same_rows(const Measurement& a, const Measurement& b) {
  if (a.metrics.digest == b.metrics.digest) return;
  throw ConfigError("A and B are measured on different rows or labels, {} against {}\n  {}",
                    count_of(a.metrics.rows, "row"), with_commas(b.metrics.rows), kGiveData);
}

std::optional<std::string> shared_group(const Job& a, const Job& b) {
  return group_column(a) ? group_column(a) : group_column(b);
}

std::vector<FoldedMetrics> metrics_of(std::span<const Measurement> measured) {
  std::vector<FoldedMetrics> metrics;
  for (const Measurement& each : measured) metrics.push_back(each.metrics);
  return metrics;
}

// One of the two configs, and what its runs have given.
struct Contender {
  const char* name;
  const GivenConfig& config;
  Job job;
  std::vector<Measurement> measured;

  void run(size_t seeds, const Path& directory, const std::vector<Path>& data, const std::optional<std::string>& group,
           Log& log) {
    const size_t seed = job.train.seed + measured.size();
    const std::string title = fmt::format("{}, seed {} ({} of {})", name, seed, measured.size() + 1, seeds);
    ScratchRun run(with_key(config, "train.seed", seed), directory / name, title, log);
    measured.push_back(run.measure(data, Part::kAll, group));
    log.info("{}  {}", title, summarize(measured.back().metrics.all));
    if (measured.size() > 1) return;
    for (const Warning& warning : run.warnings()) log.warn(warning.code, "{}: {}", name, warning.message);
  }
};

}  // namespace

Comparison compare_measured(const Monitor& monitor, std::span<const Measurement> a, std::span<const Measurement> b) {
  for (size_t pair = 0; pair < a.size(); ++pair) require_same_rows(a[pair], b[pair]);
  Comparison comparison{.monitor = monitor,
                        .split = a.front().split,
                        .units = a.front().units,
                        .rows = a.front().metrics.rows,
                        .seeds = a.size(),
                        .differences = differences(metrics_of(a), metrics_of(b), Repeats::kSeeds)};
  if (std::ranges::count(comparison.differences, monitor.key, &Difference::key) == 0) {
    throw ConfigError("A is judged by {}, which B does not have\n  give both the same eval.metrics or eval.k",
                      printable(monitor.key));
  }
  return comparison;
}

Comparison compare_configs(const GivenConfig& a, const GivenConfig& b, size_t seeds, const std::vector<Path>& data,
                           Log& log) {
  SilentLog unheard;
  Contender first{"A", a, read_repeatable_job(a, unheard)};
  Contender second{"B", b, read_repeatable_job(b, unheard)};
  require_same_task(first.job, second.job);
  require_same_rule(first.job, second.job);
  for (const Contender* each : {&first, &second}) {
    if (data.empty() && each->job.data.valid.empty() && each->job.data.holdout == 0)
      throw ConfigError("{} has no validation data\n  set data.holdout, or {}", each->name, kGiveData);
  }
  if (!data.empty()) list_data_files(data);

  const std::optional<std::string> group = shared_group(first.job, second.job);
  const ScratchDirectory scratch;
  while (first.measured.size() < seeds) {
    for (Contender* each : {&first, &second}) each->run(seeds, scratch.path(), data, group, log);
    require_same_rows(first.measured.back(), second.measured.back());
  }
  return compare_measured(first.job.monitor, first.measured, second.measured);
}

Comparison compare_models(SavedModel a, SavedModel b, Log& log) {
  require_same_task(a.job, b.job);
  require_same_rule(a.job, b.job);
  const std::optional<std::string> group = shared_group(a.job, b.job);
  const Monitor monitor = a.job.monitor;
  const Measurement first = measure_folds(std::move(a), Part::kAll, group, log);
  const Measurement second = measure_folds(std::move(b), Part::kAll, group, log);
  return compare_measured(monitor, {&first, 1}, {&second, 1});
}

}  // namespace rectool
