#include "cli/job/train.h"
#include "cli/commands/commands.h"
#include "cli/config_flags.h"
#include "cli/job/retrieval/training_events.h"
#include "cli/output/train_report.h"
#include "core/config/yaml.h"

namespace rectool {
namespace {

struct TrainFlags {
  ConfigFlags config;
  LaunchOptions cluster;
  IfRunExists if_exists = IfRunExists::kRefuse;
  bool print_graph = false;
};

void print_graph(const GivenConfig& config, Log& log, Report& report) {
  config.refuse_stored_command();
  Job job = read_job(config.merged(), log);
  if (job.leaves_temperature_open)
    adapt_to_events(job, read_training_events(job, open_job_data(job, log).train, nullptr, log), log);
  if (job.word2vec) throw ConfigError("--print-graph: word2vec is one fused step, and has no layers");
  report.text = to_yaml(Node::map({{"model", job.model.as_graph}}));
  report.json["graph"] = report.text;
}

void train_command(const TrainFlags& flags, Log& log, Report& report) {
  if (flags.print_graph) return print_graph(read_given_config(flags.config, ConfigUse::kTrain, log), log, report);
  const std::optional<Launch> launch = launch_worker(flags.cluster, log);
  if (launch) {
    TrainReporter reporter(log, report);
    train(read_given_config(flags.config, ConfigUse::kTrain, log), flags.if_exists, *launch, reporter, log);
  }
  report.silent = !launch || launch->placement.rank > 0;
}

}  // namespace

Subcommand add_train(CLI::App& root, const Names& command_line) {
  auto flags = std::make_shared<TrainFlags>();
  CLI::App& app =
      add_subcommand(root, "train", "Train a model",
                     "  rectool train --data clicks.csv --label click\n"
                     "  rectool train --data purchases.csv --user customer --item product --time bought_at\n"
                     "  rectool train -c job.yaml --set train.epochs=3 --output runs/first --resume\n"
                     "  rectool train --init-from runs/monday --data tuesday/ --output runs/tuesday\n"
                     "  rectool train -c job.yaml --worker-num 4 --server-num 2");
  add_shorthands(app, flags->config);
  add_text(app, "--output", flags->config.output, "DIR",
           "Where the run is saved; by default a new directory under runs/");
  add_text(app, "--init-from", flags->config.init_from, "DIR",
           "Continue that run's model on new data (train.init_from)");
  using enum IfRunExists;
  CLI::Option* overwrite =
      add_if_exists(app, "--overwrite", flags->if_exists, kOverwrite, "Replace the run in the output directory");
  CLI::Option* resume =
      add_if_exists(app, "--resume", flags->if_exists, kResume, "Go on from its last checkpoint")->excludes(overwrite);
  add_if_exists(app, "--resume-or-start", flags->if_exists, kResumeOrStart,
                "The same, but accept no run, and a finished one")
      ->excludes(overwrite, resume);
  app.add_flag("--print-graph", flags->print_graph, "Print the model as editable layers, and stop");
  add_cluster(app, flags->cluster, command_line);
  add_json(app);
  return {&app, [flags](Log& log, Report& report) { train_command(*flags, log, report); }};
}

}  // namespace rectool
