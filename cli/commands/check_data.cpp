#include "cli/commands/commands.h"
#include "cli/config_flags.h"
#include "cli/job/retrieval/training_events.h"
#include "cli/job/runtime.h"
#include "cli/output/check_report.h"
#include "cli/output/commented_config.h"
#include "cli/output/page_file.h"
#include "core/data/events/tower_inputs.h"
#include "core/data/files/listing.h"
#include "core/data/vocab_file.h"
#include "core/word2vec/corpus.h"

namespace rectool {
namespace {

struct CheckFlags {
  ConfigFlags config;
  std::optional<std::string> run;
  std::optional<std::string> checkpoint;
  bool strict = false;
  std::optional<std::string> write_config;
  std::optional<std::string> report;
};

// For data that has no profile, and whose first error has been thrown already.
void report_readable(const Json& counts, const std::string& contents, bool strict, Log& log, Report& report,
                     Page& page) {
  const bool ok = !strict || log.warnings().empty();
  report.json = {{"ok", ok}, {"bad_rows", 0}, {"slots", Json::object()}, {"errors", Json::array()}};
  report.json.update(counts);
  report.text = fmt::format("{}: {}\n", ok ? "ok" : "not ok", contents);
  page.set_verdict({.headline = "Fit to train on", .detail = fmt::format("The data has {}.", contents)});
  if (!ok) throw DataError("--strict: {}", log.warnings().front().message);
}

void check_text(const Job& job, bool strict, Log& log, Report& report, Page& page) {
  report.json = {{"ok", false}};
  const Word2vecConfig& config = *job.word2vec;
  ThreadPool pool(thread_count(job));
  LocalGroup alone;
  const Corpus corpus(config, list_data_files(config.corpus.patterns), DataSplit::kRows, alone, pool, log);
  report_readable({{"rows", corpus.size()}, {"vocabulary", corpus.vocabulary()->words.size()}}, corpus.describe(),
                  strict, log, report, page);
}

void check_events(const Job& job, bool strict, Log& log, Report& report, Page& page) {
  report.json = {{"ok", false}};
  const JobData data = open_job_data(job, log);
  const EventLog events = read_training_events(job, data.train, nullptr, log);
  const TowerInputs decoded(job.data, events);
  ThreadPool pool(thread_count(job));
  validation_events(events, data.valid, pool, log);
  report_readable({{"rows", events.events.size() + events.skipped},
                   {"bad_rows", events.skipped},
                   {"users", events.users.size()},
                   {"items", events.items.size()},
                   {"repeat_share", events.repeat_share()}},
                  describe(events), strict, log, report, page);
}

void conclude(const CheckFlags& flags, const Job& job, const DataCheck& check, Log& log, Report& report, Page& page) {
  const bool ok = check.trainable && (!flags.strict || log.warnings().empty());
  report_check(check, job, ok, log, report, page);
  if (flags.write_config) {
    write_commented_config(*flags.write_config, check.profile, job, log);
    log.info("wrote {}", shown(*flags.write_config));
  }
  if (!check.trainable) throw DataError("{}", describe(check.profile.errors.front()));
  if (!ok) throw DataError("--strict: {}", log.warnings().front().message);
}

void check_run(const CheckFlags& flags, Log& log, Report& report, Page& page) {
  if (flags.config.data.empty()) throw ConfigError("--run needs the new data: give --data PATH");
  RunFlags run{.config = flags.config, .run = flags.run, .checkpoint = flags.checkpoint, .data = flags.config.data};
  run.config.data.clear();
  const SavedModel model = open_saved_model(run, Purpose::kMeasure, log);
  conclude(flags, model.job, check_against_run(model, log), log, report, page);
}

void check_job(const CheckFlags& flags, Log& log, Report& report, Page& page) {
  const GivenConfig config = read_given_config(flags.config, ConfigUse::kCheck, log);
  config.refuse_stored_command();
  Job job = read_job(config.merged(), log);
  if (job.word2vec && flags.write_config)
    throw ConfigError("--write-config: word2vec has no slots to describe; see configs/word2vec.yaml");
  if (job.word2vec) return check_text(job, flags.strict, log, report, page);
  load_vocabularies(job.data.schema);
  if (job.data.schema.is_retrieval && flags.write_config)
    throw ConfigError("--write-config does not apply to events; see configs/two_tower.yaml");
  if (job.data.schema.is_retrieval) return check_events(job, flags.strict, log, report, page);
  conclude(flags, job, check_job_data(job, log), log, report, page);
}

void check_data_command(const CheckFlags& flags, Log& log, Report& report) {
  if (flags.report && flags.write_config &&
      real_path("." / Path(*flags.report)) == real_path("." / Path(*flags.write_config)))
    throw ConfigError("--report and --write-config name one file");
  const std::string title = "rectool check-data: " + (flags.config.data.empty() ? shown(flags.config.file.value_or(""))
                                                                                : list_names(flags.config.data, 3));
  with_page(flags.report, title, log,
            [&](Page& page) { (flags.run ? check_run : check_job)(flags, log, report, page); });
}

}  // namespace

Subcommand add_check_data(CLI::App& root) {
  auto flags = std::make_shared<CheckFlags>();
  CLI::App& app =
      add_subcommand(root, "check-data", "Validate and profile data without training",
                     "  rectool check-data -c job.yaml\n  rectool check-data --data clicks.csv --label click\n"
                     "  rectool check-data --run runs/monday --data tuesday/ --strict");
  add_shorthands(app, flags->config);
  CLI::Option* run =
      add_text(app, "--run", flags->run, "DIR", "Say how --data differs from what that run was trained on");
  add_text(app, "--checkpoint", flags->checkpoint, "WHICH", "best, last or a step")->needs(run);
  add_text(app, "--write-config", flags->write_config, "FILE", "Write a commented config for this data")->excludes(run);
  add_report(app, flags->report);
  app.add_flag("--strict", flags->strict, "Exit 3 on warnings too");
  add_json(app);
  return {&app, [flags](Log& log, Report& report) { check_data_command(*flags, log, report); }};
}

}  // namespace rectool
