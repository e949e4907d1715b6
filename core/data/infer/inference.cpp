#include "core/data/infer/inference.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/text_table.h"
#include "core/data/files/listing.h"
#include "core/data/infer/list_detection.h"
#include "core/data/infer/name_hints.h"
#include "core/data/values/time.h"

namespace rectool {
namespace {

// Over less than a week, the weekday would only say which day it was.
constexpr double kSecondsPerWeek = 7 * 86'400;

// A misspelt name would let the column in, and columns are often ignored because they give the label away.
void require_ignored_columns(const Names& ignored, const DataSample& sample, Log& log) {
  const Names found = names_of(sample.columns);
  for (const std::string& name : ignored) {
    const bool is_time_feature = name.ends_with("_hour") || name.ends_with("_weekday");
    if (find_named(sample.columns, name) ||
        (is_time_feature && find_named(sample.columns, name.substr(0, name.rfind('_')))))
      continue;
    const std::string message = fmt::format("data.ignore: the data has no {}{}", quote(name), suggestion(name, found));
    if (sample.has_header) throw ConfigError("{}\n  it has {}", message, list_names(found));
    log.warn("ignored_name_absent", "{}", message);
  }
}

class Inference {
 public:
  Inference(const DataConfig& config, const DataSample& sample, bool extends_model, Node& data, Log& log)
      : config_(config),
        sample_(sample),
        extends_model_(extends_model),
        data_(data),
        log_(log),
        declared_(config.schema, true, {}),
        time_(config.schema.time) {}

  std::vector<ColumnChoice> run() {
    for (const ColumnSample& column : sample_.columns) {
      // Being the group of a metric is no role, and must not change the model.
      const Column* known = declared_.find(column.name);
      const Role role = known != nullptr ? known->role : Role::kNone;
      if (role == Role::kDense) complete_vector(column);
      if (role == Role::kTime && !extends_model_) add_time_features(column);
      if (role != Role::kNone || std::ranges::count(config_.ignore, column.name) > 0 || gives_features(column))
        continue;
      declare(choices_.emplace_back(choose(column)));
      if (choices_.back().kind == ColumnKind::kTime) times_.emplace_back(&column, choices_.size() - 1);
    }
    if (!time_ && !extends_model_) adopt_time();
    for (const auto& [column, choice] : times_) {
      if (column->name != time_) ignored_.push_back(column->name);
      add_time_features(*column);
    }
    if (ignored_.size() > config_.ignore.size()) data_.set("ignore", ignored_);
    return std::move(choices_);
  }

 private:
  bool gives_features(const ColumnSample& column) const {
    return std::ranges::any_of(config_.schema.sparse, [&](const SparseSlot& slot) {
      return slot.time_feature && slot.time_feature->column == column.name;
    });
  }

  ColumnChoice choose(const ColumnSample& column) const {
    const std::string& name = column.name;
    if (name == config_.schema.user || name == config_.schema.item || name == config_.holdout_by.column ||
        std::ranges::count(config_.schema.joins, name) > 0)
      return {name, ColumnKind::kId, "the config names things by it"};
    ColumnChoice choice = choose_kind(column, sample_, config_.schema.spelling, log_);
    // A folder such as version=2 above all the files says nothing, and the data to be scored will not be in it.
    const bool is_constant = std::ranges::adjacent_find(column.values, std::not_equal_to(),
                                                        &ColumnSample::Value::text) == column.values.end();
    if (column.is_added && is_constant && column.values.size() == sample_.rows.size())
      return {name, ColumnKind::kLeftOut, "it is the same for all rows"};
    return choice;
  }

  void declare(ColumnChoice& choice) {
    if (choice.kind == ColumnKind::kLeftOut && !has_tokens(sample_.format)) ignored_.push_back(choice.name);
    if (choice.kind == ColumnKind::kLeftOut || choice.kind == ColumnKind::kTime) return;
    if (extends_model_) choice.options.set("added", true);
    data_.child(choice.is_dense() ? "dense" : "sparse").set(choice.name, choice.options);
  }

  // A column that was only declared to be dense gets its length from the data.
  void complete_vector(const ColumnSample& column) {
    Node& options = data_.child("dense").child(column.name);
    if (options.find("dim") == nullptr) options.set("dim", usual_width(column));
  }

  // Of several times, such as a birthday and a click, the one that rises through the data says when each row happened.
  void adopt_time() {
    const auto rises = [](const ColumnSample& column) {
      const auto time_of = [](const ColumnSample::Value& value) { return parse_time(value.text); };
      return std::ranges::is_sorted(column.values, {}, time_of);
    };
    std::pair<bool, bool> best;
    ColumnChoice* chosen = nullptr;
    for (const auto& [column, choice] : times_) {
      const bool varies = std::ranges::adjacent_find(column->values, std::not_equal_to(), &ColumnSample::Value::text) !=
                          column->values.end();
      const std::pair evidence(NameHints(column->name).event_time, rises(*column));
      const bool is_in_most_rows = 10 * column->values.size() > 9 * sample_.rows.size();
      if (!varies || !is_in_most_rows || evidence <= best) continue;
      best = evidence;
      chosen = &choices_[choice];
    }
    if (chosen == nullptr) return;
    chosen->reason += best.second ? " that rise, so it is data.time" : " under an event's name, so it is data.time";
    time_ = chosen->name;
    data_.set("time", *time_);
  }

  void add_time_features(const ColumnSample& column) {
    std::set<unsigned> hours;
    std::vector<double> instants;
    for (const ColumnSample::Value& value : column.values) {
      const std::optional<double> seconds = parse_instant(value.text);
      if (!seconds) continue;
      hours.insert(part_of_time(*seconds, TimePart::kHour));
      instants.push_back(*seconds);
    }
    if (10 * instants.size() <= 9 * column.values.size()) return;
    if (hours.size() > 1) add_time_feature(column.name, "hour");
    if (std::ranges::max(instants) - std::ranges::min(instants) >= kSecondsPerWeek)
      add_time_feature(column.name, "weekday");
  }

  void add_time_feature(const std::string& column, const std::string& part) {
    const std::string name = column + "_" + part;
    if (declared_.find(name) != nullptr || find_named(sample_.columns, name) ||
        std::ranges::count(config_.ignore, name) > 0)
      return;
    declare(choices_.emplace_back(ColumnChoice{name, ColumnKind::kId, fmt::format("the {} of {}", part, column),
                                               Node::map({{part + "_of", column}})}));
  }

  const DataConfig& config_;
  const DataSample& sample_;
  bool extends_model_;
  Node& data_;
  Log& log_;
  Columns declared_;
  std::optional<std::string> time_;
  Names ignored_ = config_.ignore;
  std::vector<ColumnChoice> choices_;
  std::vector<std::pair<const ColumnSample*, size_t>> times_;  // each with its place among the choices
};

}  // namespace

std::vector<ColumnChoice> infer_columns(const DataConfig& config, const DataSample& sample, bool extends_model,
                                        Node& data, Log& log) {
  // A parent's ignored columns may have gone from the data.
  if (!extends_model) require_ignored_columns(config.ignore, sample, log);
  data.set("infer", false);
  return Inference(config, sample, extends_model, data, log).run();
}

std::string describe(const std::vector<ColumnChoice>& choices) {
  constexpr size_t kShown = 100;
  TextTable table("<<<<");
  table.add({"column", "read as", "why", "to change it"});
  for (const ColumnChoice& choice : std::span(choices).first(std::min(kShown, choices.size()))) {
    table.add({printable(choice.name), std::string(name_of(choice.kind)), printable(choice.reason),
               printable_message(choice.alternative())});
  }
  return table.str() +
         (choices.size() > kShown ? fmt::format("\n  and {} more", with_commas(choices.size() - kShown)) : "");
}

}  // namespace rectool
