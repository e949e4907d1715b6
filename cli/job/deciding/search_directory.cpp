#include "cli/job/deciding/search_directory.h"

#include <nlohmann/json.hpp>

namespace rectool {
namespace {

constexpr std::array<std::string_view, 4> kTrialStates{"finished", "poor", "too_slow", "failed"};

SearchRecord parse_record(const Json& json) {
  SearchRecord record{json.at("settings").get<Settings>(), json.at("base").get<std::string>()};
  for (const Json& each : json.at("trials")) {
    Trial& trial = record.trials.emplace_back();
    each.at("choices").get_to(trial.choices);
    trial.state = static_cast<Trial::State>(std::ranges::find(kTrialStates, each.at("state").get<std::string>()) -
                                            kTrialStates.begin());
    name_of(trial.state);  // This throws if the state is none of them.
    each.at("error").get_to(trial.error);
    each.at("curve").get_to(trial.curve);
    if (!each.at("value").is_null()) trial.value = each.at("value").get<double>();
    each.at("seconds").get_to(trial.seconds);
    each.at("ended_at").get_to(trial.ended_at);
  }
  return record;
}

}  // namespace

std::string_view name_of(Trial::State state) { return kTrialStates.at(static_cast<size_t>(state)); }

SearchDirectory::SearchDirectory(Path path, IfRunExists if_search_exists)
    : path_(std::move(path)), resumes_(if_search_exists == IfRunExists::kResume) {
  const bool holds_search = std::filesystem::exists(record_file());
  if (resumes_ && !holds_search) throw ConfigError("nothing to resume: {} holds no search", shown(path_));
  if (holds_search && if_search_exists == IfRunExists::kRefuse) {
    throw ConfigError(
        "{} already holds a search\n  add --resume to go on with it or --overwrite to replace it, or choose another "
        "--output",
        shown(path_));
  }
  for (const Path& file : {best_run(), best_config(), report()}) {
    if (!holds_search && std::filesystem::exists(file))
      throw ConfigError("{} is not from a search, and would be replaced\n  choose another --output", shown(file));
  }
  std::filesystem::create_directories(path_);
  lock_ = File::append_to(path_ / ".search.lock");
  if (!lock_->try_lock()) throw ConfigError("another rectool is searching in {}", shown(path_));
  std::filesystem::create_directories(scratch_.emplace(path_ / ".trials").path());
}

SearchRecord SearchDirectory::open_record(Settings settings) const {
  constexpr uint64_t kMaxBytes = uint64_t{1} << 30;
  if (!resumes_) return {.settings = std::move(settings)};
  SearchRecord record;
  try {
    record = parse_record(parse_json(read_file(record_file(), kMaxBytes)));
  } catch (const std::exception& error) {
    throw IoError("{} is damaged: {}\n  start again with --overwrite", shown(record_file()), error.what());
  }
  const auto differ = std::ranges::mismatch(settings, record.settings);
  if (differ.in1 == settings.end() && differ.in2 == record.settings.end()) return record;
  const bool is_new_first =
      differ.in2 == record.settings.end() || (differ.in1 != settings.end() && *differ.in1 < *differ.in2);
  throw ConfigError(
      "cannot resume: {} has changed\n  undo the change, or start again with --overwrite or another --output",
      printable((is_new_first ? differ.in1 : differ.in2)->first));
}

void SearchDirectory::save(const SearchRecord& record) const {
  Json json{{"settings", record.settings}, {"base", record.base}, {"trials", Json::array()}};
  for (const Trial& trial : record.trials) {
    json["trials"].push_back({{"choices", trial.choices},
                              {"state", name_of(trial.state)},
                              {"error", trial.error},
                              {"curve", trial.curve},
                              {"value", trial.value ? Json(*trial.value) : Json()},
                              {"seconds", trial.seconds},
                              {"ended_at", trial.ended_at}});
  }
  write_file(record_file(), to_text(json));
}

}  // namespace rectool
