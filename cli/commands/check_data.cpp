#include <nlohmann/json.hpp>
#include <set>

#include "cli/job/runtime.h"
#include "cli/job/saved_model.h"
#include "cli/output/commented_config.h"
#include "cli/output/page_file.h"
#include "cli/output/profile_report.h"
#include "core/checkpoint/tensors.h"
#include "core/data/files/listing.h"
#include "core/data/vocab_file.h"
#include "core/train/label_order.h"
#include "core/word2vec/corpus.h"
#include "eval/profile/data_advice.h"
#include "eval/profile/shift_detector.h"

namespace rectool {
namespace {

std::string describe(const DataErrorReport& error) {
  return error.line == 0 ? error.message : fmt::format("{}:{}: {}", error.file, error.line, error.message);
}

void check_text(const Word2vecConfig& config, bool strict, Log& log, Report& report, Page& page) {
  report.json = {{"ok", false}};
  LocalGroup alone;
  const Corpus corpus(config, list_data_files(config.corpus.patterns), DataSplit::kRows, alone, log);
  const bool ok = !strict || log.warnings().empty();
  report.json = {{"ok", ok},
                 {"rows", corpus.size()},
                 {"bad_rows", 0},
                 {"slots", Json::object()},
                 {"errors", Json::array()},
                 {"vocabulary", corpus.vocabulary()->words.size()}};
  report.text = fmt::format("{}: {}\n", ok ? "ok" : "not ok", corpus.describe());
  page.set_verdict({.headline = "Fit to train on", .detail = fmt::format("The text has {}.", corpus.describe())});
  if (!ok) throw DataError("--strict: {}", log.warnings().front().message);
}

// Returns the number of rows.
uint64_t read_training_data(const Dataset& data, double holdout, DataProfile& profile, ThreadPool& pool,
                            const DataProfile::Watch& watch = {}) {
  const uint64_t rows = profile.add_training(data, holdout, pool, watch);
  if (rows == 0) profile.add_error({shown(data.files.front()), 0, "", shown(data.files.front()) + ": holds no rows"});
  return rows;
}

// `trainable` says that nothing is wrong but, perhaps, some rows.
void conclude(const CheckFlags& flags, const Job& job, const DataProfile& profile, bool trainable, Log& log,
              Report& report, Page& page) {
  // The verdict is the one that training would come to.
  const BadRowPolicy& policy = job.data.bad_rows;
  const bool skippable = policy.skip && trainable && !too_many_skipped(policy, profile.bad_rows, profile.rows, true);
  if (skippable) warn_of_skipped(log, profile.bad_rows, profile.rows, "");
  const bool sound = profile.error_count == 0 || skippable;
  const bool ok = sound && (!flags.strict || log.warnings().empty());

  report.json.update({{"ok", ok}, {"rows", profile.rows}, {"bad_rows", profile.bad_rows}, {"errors", Json::array()}});
  std::string errors;
  std::set<std::string> advised;  // slots
  for (const DataErrorReport& error : profile.errors) {
    report.json["errors"].push_back({{"file", error.file},
                                     {"line", error.line == 0 ? Json() : Json(error.line)},
                                     {"slot", error.slot.empty() ? Json() : Json(error.slot)},
                                     {"message", error.message}});
    errors += describe(error) + "\n";
    // What a sparse slot needs is in the table.
    if (!error.advice.empty() && !find_named(job.data.schema.sparse, error.slot) && advised.insert(error.slot).second)
      errors += "  " + error.advice + "\n";
  }
  if (profile.error_count > profile.errors.size()) {
    errors += fmt::format("and {} more\n", with_commas(profile.error_count - profile.errors.size()));
  }
  page.set_verdict({.headline = "Fit to train on",
                    .detail = profile.bad_rows > 0 ? "Training will skip the bad rows." : "Every row is valid."});
  page.add_figures(
      std::array<KeyFigure, 2>{{{"rows", with_commas(profile.rows)}, {"bad rows", with_commas(profile.bad_rows)}}});
  if (!errors.empty()) {
    page.start_section("Errors");
    page.add_code(errors);
  }
  report_profile(profile, job, report, page);
  report.text += errors;
  report.text += fmt::format("{}: {}, {} bad, {}\n", ok ? "ok" : "not ok", count_of(profile.rows, "row"),
                             with_commas(profile.bad_rows), count_of(log.warnings().size(), "warning"));
  if (flags.write_config) {
    write_commented_config(*flags.write_config, profile, job, log);
    log.info("wrote {}", shown(*flags.write_config));
  }
  if (!sound) throw DataError("{}", describe(profile.errors.front()));
  if (!ok) throw DataError("--strict: {}", log.warnings().front().message);
}

// Only what has changed is a warning here: advice on the schema would come again every day, and stop a pipeline.
void check_against_run(const CheckFlags& flags, Log& log, Report& report, Page& page) {
  if (flags.config.data.empty()) throw ConfigError("--run needs the new data: give --data PATH");
  RunFlags run{.config = flags.config, .run = flags.run, .checkpoint = flags.checkpoint, .data = flags.config.data};
  run.config.data.clear();
  const SavedModel model(run, Purpose::kMeasure, log);
  const Job& job = model.job;
  if (job.word2vec) throw ConfigError("--run: word2vec keeps no profile of its text");
  const std::optional<RunProfile> trained = RunProfile::load(RunDirectory(model.run_directory()));
  if (!trained) {
    log.warn("no_profile",
             "{} has no profile.json, so the rows are checked but not compared; a run that continues it will have one",
             shown(model.run_directory()));
  }
  KeySets known_keys;
  const SafetensorsReader tensors = model.checkpoint.open_model();
  for (const TableLayout& table : job.model.graph->layout.tables) known_keys.push_back(read_keys(tensors, table));

  const DatasetPtr data = open_other_data(absolute_paths(run.data), job, {}, log);
  ThreadPool pool(thread_count(job));
  DataProfile profile(job.data.schema);
  std::optional<ShiftDetector> watch;
  if (trained) watch.emplace(*trained, *data, known_keys, job.data.ignore);
  const uint64_t rows = read_training_data(*data, 0, profile, pool, [&](const Batch& batch) {
    if (watch) watch->add(batch);
  });
  const std::vector<Shift> shifts = watch ? watch->finish() : std::vector<Shift>();
  warn_of_shifts(shifts, log);
  report.json = {{"shifts", Json::array()}};
  for (const Shift& shift : shifts)
    report.json["shifts"].push_back(
        {{"code", shift.code}, {"column", shift.column}, {"files", shift.files}, {"message", shift.message}});
  conclude(flags, job, profile, rows > 0, log, report, page);
}

void check_job(const CheckFlags& flags, Log& log, Report& report, Page& page) {
  refuse_stored_command(flags.config);
  Job job = read_job(gather_config(flags.config, log, Node::map(), false), log);
  if (job.word2vec && flags.write_config)
    throw ConfigError("--write-config: word2vec has no slots to describe; see configs/word2vec.yaml");
  if (job.word2vec) return check_text(*job.word2vec, flags.strict, log, report, page);
  load_vocabularies(job.data.schema);
  ThreadPool pool(thread_count(job));

  DataProfile profile(job.data.schema);
  const DatasetPtr train = open_dataset(job.data.train, job.data);
  note_unused_columns(*train, job, log);
  if (job.model.type == "esmm") require_click_before_conversion(*train);
  for (const Column& column : train->absent)
    profile.add_error({shown(train->files.front()), 0, column.name, describe_absent(*train, column)});
  const uint64_t rows = read_training_data(*train, job.data.holdout, profile, pool);
  if (!job.data.valid.empty() && profile.add_validation(*open_other_data(job.data.valid, job, {}, log), pool) == 0) {
    log.warn("empty_validation", "the validation data holds no rows, so its metrics will be undefined");
  }
  warn_of_data(profile, job.data.ignore, job.train.batch_size, log);
  report.json = Json::object();
  conclude(flags, job, profile, train->absent.empty() && rows > 0, log, report, page);
}

}  // namespace

void check_data_command(const CheckFlags& flags, Log& log, Report& report) {
  if (flags.report && flags.write_config &&
      real_path("." / Path(*flags.report)) == real_path("." / Path(*flags.write_config)))
    throw ConfigError("--report and --write-config name one file");
  const std::string title = "rectool check-data: " + (flags.config.data.empty() ? shown(flags.config.file.value_or(""))
                                                                                : list_names(flags.config.data, 3));
  with_page(flags.report, title, log,
            [&](Page& page) { (flags.run ? check_against_run : check_job)(flags, log, report, page); });
}

}  // namespace rectool
