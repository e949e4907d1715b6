#include "core/data/infer/side_inference.h"

#include <set>

#include "core/data/events/descriptions.h"
#include "core/data/infer/list_detection.h"
#include "kernels/matrix.h"

namespace rectool {
namespace {

constexpr size_t kSampledDescriptions = 16'384;

SpreadSample sample_descriptions(const Entities& entities, Side side, const DataConfig& config) {
  SpreadSample sample;
  Block& run = sample.runs.emplace_back(records_of(entities, side, config));
  const std::vector<Record> all = std::exchange(run.records, {});
  for (size_t i = 0; i < all.size(); i += ceil_div(all.size(), kSampledDescriptions)) run.records.push_back(all[i]);
  return sample;
}

// A title that only one item has would say no more than its id. Its words are what it shares with other items.
bool has_titles(const ColumnSample& column) {
  std::set<std::string_view> different;
  size_t phrases = 0;
  for (const ColumnSample::Value& value : column.values) {
    if (different.insert(value.text).second && value.text.find(' ') != std::string::npos) ++phrases;
  }
  return 2 * phrases > column.values.size();
}

ColumnChoice choose_side_kind(const ColumnSample& column, const DataSample& sample, const Schema& schema, Log& log) {
  ColumnChoice choice = choose_kind(column, sample, schema.spelling, log);
  if (choice.kind == ColumnKind::kTime) return {column.name, ColumnKind::kLeftOut, "dates"};
  if (choice.kind == ColumnKind::kId && has_titles(column))
    return {column.name, ColumnKind::kText, "different texts of several words", Node::map({{"tokens", "words"}})};
  return choice;
}

}  // namespace

std::vector<ColumnChoice> infer_side_slots(const DataConfig& config, Node& data, DataSample& sampled, Log& log) {
  std::vector<ColumnChoice> choices;
  for (const Side side : kSides) {
    Entities entities;
    describe_from_side_files(entities, side, config);
    if (entities.size() == 0) continue;
    const SpreadSample records = sample_descriptions(entities, side, config);
    const DataSample sample = sample_columns(records, config.schema);
    for (const ColumnSample& column : sample.columns) {
      const std::string& name = column.name;
      if (name == config.schema.user || name == config.schema.item || std::ranges::count(config.ignore, name) > 0)
        continue;
      bool is_dense = find_named(config.schema.dense, name).has_value();
      if (!is_dense && !find_named(config.schema.sparse, name)) {
        if (!config.infer) continue;
        const ColumnChoice& choice = choices.emplace_back(choose_side_kind(column, sample, config.schema, log));
        if (choice.kind == ColumnKind::kLeftOut) continue;
        is_dense = choice.is_dense();
        data.child(is_dense ? "dense" : "sparse").set(name, choice.options);
      }
      Node& options = data.child(is_dense ? "dense" : "sparse").child(name);
      options.set("of", std::string(name_of(side)));
      if (is_dense && options.find("dim") == nullptr) options.set("dim", usual_width(column));
      sampled.columns.push_back(column);
    }
  }
  data.set("infer", false);
  return choices;
}

}  // namespace rectool
