#include <nlohmann/json.hpp>

#include "cli/profile_report.h"
#include "cli/runtime.h"
#include "core/word2vec/corpus.h"
#include "eval/data_advice.h"

namespace rectool {
namespace {

std::string describe(const DataErrorReport& error) {
  return error.line == 0 ? error.message : fmt::format("{}:{}: {}", error.file, error.line, error.message);
}

void check_text(const Word2vecConfig& config, bool strict, Log& log, Report& report) {
  report.json = {{"ok", false}};
  Solo alone;
  const Corpus corpus(config, DataSplit::kRows, alone, log);
  const bool ok = !strict || log.warnings().empty();
  report.json = {{"ok", ok},
                 {"rows", corpus.size()},
                 {"bad_rows", 0},
                 {"slots", Json::object()},
                 {"errors", Json::array()},
                 {"vocabulary", corpus.vocabulary()->words.size()}};
  report.text = fmt::format("{}: {}\n", ok ? "ok" : "not ok", corpus.describe());
  if (!ok) throw DataError("--strict: {}", log.warnings().front().message);
}

}  // namespace

void check_data_command(const CheckFlags& flags, Log& log, Report& report) {
  Job job = read_job(gather_config(flags.config, log, Node::map(), false), log);
  if (job.word2vec && flags.write_config)
    throw ConfigError("--write-config: word2vec has no slots to describe; see configs/word2vec.yaml");
  if (job.word2vec) return check_text(*job.word2vec, flags.strict, log, report);
  load_vocabularies(job.data.schema);
  const Schema& schema = job.data.schema;
  ThreadPool pool(thread_count(job));
  DataProfile profile(schema);

  const DatasetPtr train = open_dataset(job.data.train, job.data);
  const std::string first_file = shown(train->files.front());
  for (const Column& column : train->absent)
    profile.add_error({first_file, 0, column.name, describe_absent(*train, column)});
  const uint64_t train_rows = profile.add_training(*train, job.data.holdout, pool);
  if (train_rows == 0) profile.add_error({first_file, 0, "", first_file + ": holds no rows"});
  if (!job.data.valid.empty() && profile.add_validation(*open_other_data(job.data.valid, job, {}, log), pool) == 0) {
    log.warn("empty_validation", "the validation data holds no rows, so its metrics will be undefined");
  }
  warn_of_data(profile, job.data.ignore, log);

  // The verdict is the one that training would come to.
  const BadRowPolicy& policy = job.data.bad_rows;
  const bool skippable = policy.skip && train->absent.empty() && train_rows > 0 &&
                         !too_many_skipped(policy, profile.bad_rows, profile.rows, true);
  if (skippable) warn_of_skipped(log, profile.bad_rows, profile.rows, "");
  const bool sound = profile.error_count == 0 || skippable;
  const bool ok = sound && (!flags.strict || log.warnings().empty());

  report.json = {{"ok", ok},
                 {"rows", profile.rows},
                 {"bad_rows", profile.bad_rows},

                 {"errors", Json::array()}};
  report_profile(profile, job, report);
  for (const DataErrorReport& error : profile.errors) {
    report.json["errors"].push_back({{"file", error.file},
                                     {"line", error.line == 0 ? Json() : Json(error.line)},
                                     {"slot", error.slot.empty() ? Json() : Json(error.slot)},
                                     {"message", error.message}});
    report.text += describe(error) + "\n";
  }
  if (profile.error_count > profile.errors.size()) {
    report.text += fmt::format("and {} more\n", with_commas(profile.error_count - profile.errors.size()));
  }
  report.text += fmt::format("{}: {}, {} bad, {}\n", ok ? "ok" : "not ok", count_of(profile.rows, "row"),
                             with_commas(profile.bad_rows), count_of(log.warnings().size(), "warning"));
  if (flags.write_config) {
    write_commented_config(*flags.write_config, profile, job, log);
    log.info("wrote {}", shown(*flags.write_config));
  }
  if (!sound) throw DataError("{}", describe(profile.errors.front()));
  if (!ok) throw DataError("--strict: {}", log.warnings().front().message);
}

}  // namespace rectool
