#include "cli/commands/commands.h"
#include "cli/config_flags.h"
#include "cli/job/deciding/scratch_run.h"
#include "cli/output/page_file.h"
#include "cli/output/search_report.h"
#include "cli/output/train_report.h"
#include "core/checkpoint/run_writer.h"
#include "core/config/duration.h"

namespace rectool {
namespace {

struct TuneFlags {
  ConfigFlags config;
  std::optional<size_t> trials;
  std::optional<std::string> budget;
  Names space;
  IfRunExists if_exists = IfRunExists::kRefuse;
};

SearchRequest request_of(const TuneFlags& flags, Log& log) {
  constexpr size_t kDefaultTrials = 20;
  SearchRequest request{read_given_config(flags.config, ConfigUse::kTrain, log), flags.space, flags.trials};
  if (flags.trials == 0U) throw ConfigError("--trials must be at least 1");
  if (!flags.trials && !flags.budget) request.trials = kDefaultTrials;
  if (!flags.budget) return request;
  request.budget = parse_duration(*flags.budget);
  if (!request.budget)
    throw ConfigError("--budget: expected a time such as 30s, 10m or 2h, found {}", quote(*flags.budget));
  return request;
}

// The `output` of a config file is not used, since it is that of the file's own run.
SearchDirectory open_directory(const TuneFlags& flags) {
  if (flags.config.output) return {std::filesystem::absolute(*flags.config.output).lexically_normal(), flags.if_exists};
  if (flags.if_exists != IfRunExists::kRefuse) throw ConfigError("name the search's directory with --output");
  std::filesystem::create_directories("runs");
  return {make_new_directory(std::filesystem::absolute("runs"), "tune"), IfRunExists::kRefuse};
}

// It reads the file, so the model is what `train -c best.yaml` gives.
void train_best(const SearchDirectory& directory, Log& log) {
  log.info("training the best config on all the data");
  const GivenConfig config =
      read_given_config({.file = directory.best_config(), .output = directory.best_run()}, ConfigUse::kTrain, log);
  SilentLog quiet;
  Report unused;
  TrainReporter reporter(quiet, unused);
  const TrainResult result = train(config, IfRunExists::kOverwrite, {}, reporter, quiet);
  if (result.signal != 0) throw Interrupted(result.signal);
}

void tune_command(const TuneFlags& flags, Log& log, Report& report) {
  const SearchRequest request = request_of(flags, log);
  const Job job = read_repeatable_job(request.config, log);
  const SearchDirectory directory = open_directory(flags);
  try {
    const SearchResult result = search_settings(request, job, directory, log);
    write_file(directory.best_config(), result.best_config);
    train_best(directory, log);
    with_page(directory.report(), "The search in " + shown(directory.path()), log,
              [&](Page& page) { report_search(result, directory, report, page); });
  } catch (const Interrupted&) {
    log.info("stopped; to go on, give the same command with --output {} --resume", shown(directory.path()));
    throw;
  }
}

}  // namespace

Subcommand add_tune(CLI::App& root) {
  auto flags = std::make_shared<TuneFlags>();
  CLI::App& app = add_subcommand(root, "tune", "Search for better settings",
                                 "  rectool tune --data clicks.csv --label click --budget 10m --output runs/search\n"
                                 "  rectool tune -c job.yaml --trials 30 --space 'model.type=[deepfm,dcn_v2]'");
  add_shorthands(app, flags->config);
  add_count(app, "--trials", flags->trials, "How many configs to try; by default 20, or as many as fit in the budget");
  add_text(app, "--budget", flags->budget, "TIME", "How long it may all take, such as 30s, 10m or 2h");
  add_text(app, "--space", flags->space, "KEY=[A,B]", "The values to try for a key, or null to leave it alone");
  add_text(app, "--output", flags->config.output, "DIR",
           "Where the search is saved; by default a new directory under runs/");
  using enum IfRunExists;
  CLI::Option* overwrite =
      add_if_exists(app, "--overwrite", flags->if_exists, kOverwrite, "Replace the search in the output directory");
  add_if_exists(app, "--resume", flags->if_exists, kResume, "Go on after its last trial")->excludes(overwrite);
  add_json(app);
  return {&app, [flags](Log& log, Report& report) { tune_command(*flags, log, report); }};
}

}  // namespace rectool
