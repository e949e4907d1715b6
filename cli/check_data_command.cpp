#include <nlohmann/json.hpp>

#include "cli/runtime.h"
#include "core/base/text_table.h"
#include "core/word2vec/corpus.h"
#include "eval/data_profile.h"

namespace rectool {
namespace {

constexpr std::array kRoleNames{"", "sparse", "dense", "label", "weight"};

const char* kind_of(const ColumnProfile& profile) { return kRoleNames.at(static_cast<size_t>(profile.column.role)); }

// Only for a slot that has a size, and ids.
std::optional<uint64_t> largest_id(const ColumnProfile& column, const DataProfile& profile, const Schema& schema) {
  return column.column.role == Role::kSparse ? profile.largest_id(schema.sparse[column.column.index]) : std::nullopt;
}

Json slots_json(const DataProfile& profile, const Schema& schema) {
  Json slots = Json::object();
  for (const ColumnProfile& column : profile.columns) {
    Json& slot = slots[column.column.name] = {
        {"kind", kind_of(column)}, {"rows", column.rows}, {"values", column.values}, {"errors", column.errors}};
    if (const std::optional<uint64_t> largest = largest_id(column, profile, schema)) {
      slot["size"] = *schema.sparse[column.column.index].size;
      slot["max_id"] = *largest;
      slot["size_needed"] = *largest == UINT64_MAX ? Json() : Json(*largest + 1);
    } else if (column.min <= column.max) {
      slot["min"] = column.min;
      slot["max"] = column.max;
      slot["mean"] = column.sum / static_cast<double>(column.values);
    }
  }
  return slots;
}

std::string slots_table(const DataProfile& profile, const Schema& schema) {
  TextTable table("<<>><");
  table.add({"slot", "kind", "rows", "errors", "values"});
  for (const ColumnProfile& column : profile.columns) {
    std::string values;
    if (const std::optional<uint64_t> largest = largest_id(column, profile, schema)) {
      values = fmt::format("largest id {}: needs size {}, has {}", *largest, __uint128_t{*largest} + 1,
                           *schema.sparse[column.column.index].size);
    } else if (column.min <= column.max) {
      values = fmt::format("{:g} to {:g}, mean {:.4g}", column.min, column.max,
                           column.sum / static_cast<double>(column.values));
    }
    table.add(
        {printable(column.column.name), kind_of(column), with_commas(column.rows), with_commas(column.errors), values});
  }
  return table.str();
}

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
  Job job = read_job(gather_config(flags.config), log);
  if (job.word2vec) return check_text(*job.word2vec, flags.strict, log, report);
  load_vocabularies(job.data.schema);
  const Schema& schema = job.data.schema;
  ThreadPool pool(thread_count(job));
  DataProfile profile(schema);

  const DatasetPtr train = open_dataset(job.data.train, job.data);
  const std::string first_file = shown(train->files.front());
  for (const Column& column : train->absent)
    profile.add_error({first_file, 0, column.name, describe_absent(*train, column)});
  const uint64_t train_rows = profile.add(*train, pool);
  if (train_rows == 0) profile.add_error({first_file, 0, "", first_file + ": holds no rows"});
  if (!job.data.valid.empty() && profile.add(*open_other_data(job.data.valid, job, {}, log), pool) == 0) {
    log.warn("empty_validation", "the validation data holds no rows, so its metrics will be undefined");
  }
  profile.warn(log);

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
                 {"slots", slots_json(profile, schema)},
                 {"errors", Json::array()}};
  report.text = slots_table(profile, schema) + "\n\n";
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
  if (!sound) throw DataError("{}", describe(profile.errors.front()));
  if (!ok) throw DataError("--strict: {}", log.warnings().front().message);
}

}  // namespace rectool
