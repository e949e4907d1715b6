#include "cli/job/train.h"

#include "cli/job/pace.h"
#include "cli/job/settings.h"
#include "cli/job/training.h"
#include "core/base/run_files.h"
#include "core/data/vocab_file.h"

namespace rectool {
namespace {

Path default_runs_directory() { return std::filesystem::absolute("runs"); }

std::shared_ptr<CacheDirectory> open_cache(const DataConfig& data, Log& log) {
  if (!data.cache) return nullptr;
  log.info("rows are cached in {}, as hidden files", shown(*data.cache));
  return std::make_shared<CacheDirectory>(*data.cache, data.cache_bytes, log);
}

std::unique_ptr<RunWriter> lock_run_directory(const TrainPlan& plan, Log& log) {
  const Job& job = plan.job;
  auto writer = job.output ? std::make_unique<RunWriter>(*job.output, log)
                           : std::make_unique<RunWriter>(default_runs_directory(), job.model.type, log);
  require_as_planned(writer->run(), plan);
  return writer;
}

Cluster join_cluster(const Job& job, const JobFiles& files, const Launch& launch, const RunWriter* writer, Log& log) {
  Settings settings = settings_of(job);
  add_files(settings, job, files);
  // Ranks that a launcher started cannot know the name of a new directory, so they find each other beside it.
  const bool starts_others = launch.placement.kind == Placement::Kind::kParent;
  const Path directory = starts_others ? writer->run().path() : job.output.value_or(default_runs_directory());
  JobDirectories directories{directory / run_files::kLogs, directory, {directory}};
  if (const Node* parent = job.resolved.find_dotted("train.init_from"))
    directories.checkpoint_roots.push_back(parent->text);
  return {launch, job.cluster, std::move(settings), std::move(directories), log};
}

}  // namespace

TrainResult train(const GivenConfig& config, IfRunExists if_run_exists, const Launch& launch, TrainDisplay& display,
                  Log& log, Part part) {
  const Stopwatch wall_clock;
  const bool is_leader = launch.placement.rank == 0;
  TrainPlan plan = plan_training(config, if_run_exists, is_leader, log);
  Job& job = plan.job;
  if (part != Part::kAll) divide_rows(job, part, group_column(job));

  require_own_input(inputs_of(job).at("data.train"), launch.placement);
  load_vocabularies(job.data.schema);
  const JobData data = job.word2vec ? JobData() : open_job_data(job, log, {.cache = open_cache(job.data, log)});
  const JobFiles files = files_of(job, data);
  if (plan.resumed && is_leader) require_same_files(*plan.resumed, files);

  const std::unique_ptr<RunWriter> writer = is_leader ? lock_run_directory(plan, log) : nullptr;
  Cluster cluster = join_cluster(job, files, launch, writer.get(), log);
  TrainResult result;
  cluster.run_worker([&] {
    const ClusterConfig pace = job.word2vec ? job.cluster : fit_pace_to_data(job, *data.train, cluster.group(), log);
    std::optional<TrainingEvents> events;
    if (job.data.schema.is_retrieval) events = share_training_events(plan, data.train, cluster.group(), log);
    Training training(plan, pace, files, writer.get(), cluster, display, log);
    result = job.word2vec ? training.train_word2vec()
             : events     ? training.train_retrieval(data, *events)
                          : training.train_graph(data);
    result.seconds = wall_clock.seconds();
    display.show_result(job, result, is_leader);
    if (is_leader) writer->end(result.signal == 0 ? RunState::kFinished : RunState::kInterrupted);
  });
  return result;
}

}  // namespace rectool
