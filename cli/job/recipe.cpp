#include "cli/job/recipe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <set>

#include "cli/job/continuation.h"
#include "core/model/presets/sequence_presets.h"

namespace rectool {
namespace {

// With fewer rows, an epoch is a step or two, and validation is too noisy to guide a longer run.
constexpr double kMinRows = 4000;
// Below this, a model needs many epochs and overfits in them, and validation often stalls by chance.
constexpr double kFewRows = 30'000;
// From here on, speed matters more than the last thousandths of AUC.
constexpr double kManyRows = 2e6;

constexpr std::array kChosenKeys{"model.members",          "model.field_dropout", "model.dropout",  "train.optimizer",
                                 "train.sparse_optimizer", "train.batch_size",    "train.patience", "train.refit",
                                 "model.pair_slots"};

// Each member costs as much as one model, so their number falls as the data grows. Members differ mostly in what they
// learn about rare ids, and gain little on numbers alone.
size_t choose_members(const Schema& schema, double rows) {
  constexpr size_t kManyClasses = 100;
  const double values = rows * static_cast<double>(schema.sparse.size() + schema.dense_width());
  if (values > 25e6 || schema.labels.front().outputs() > kManyClasses) return 1;
  if (values > 5e6 || schema.sparse.empty() || schema.labels.size() > 1) return 2;
  return values > 1e6 ? 4 : 8;
}

// Gives the slots whose pairs are worth learning by heart: those with the most different values, if several have many.
Names choose_pair_slots(const Schema& schema, const DataSample& sample, double rows) {
  constexpr size_t kManyValues = 100;
  constexpr size_t kMinSlots = 3;
  constexpr size_t kMaxSlots = 10;
  constexpr double kMaxPairsInData = 2e6;
  std::multimap<size_t, std::string, std::greater<>> by_values;
  for (const ColumnSample& column : sample.columns) {
    const std::optional<size_t> slot = find_named(schema.sparse, column.name);
    // A table of pairs would keep the values that expire from their own table.
    if (!slot || schema.sparse[*slot].is_bag() || schema.sparse[*slot].expire_after) continue;
    std::set<std::string_view> different;
    for (const ColumnSample::Value& value : column.values) different.insert(value.text);
    if (different.size() >= kManyValues) by_values.emplace(different.size(), column.name);
  }
  Names slots;
  for (const auto& entry : by_values) {
    const size_t pairs = slots.size() * (slots.size() + 1) / 2;
    if (slots.size() < kMaxSlots && rows * static_cast<double>(pairs) <= kMaxPairsInData) slots.push_back(entry.second);
  }
  return slots.size() >= kMinSlots ? slots : Names();
}

void set_if_open(Node& config, const char* key, const Node& value, Names& chosen) {
  if (config.find_dotted(key) != nullptr) return;
  config.set_dotted(key, value);
  Names items;
  for (const Node& item : value.items) items.push_back(printable(item.text));
  chosen.push_back(items.empty() ? fmt::format("{}={}", key, value.text)
                                 : fmt::format("{}=[{}]", key, fmt::join(items, ",")));
}

}  // namespace

bool leaves_training_open(const Node& config) {
  const auto is_given = [](const Node* node) { return node != nullptr && node->kind != Node::Kind::kNull; };
  const auto is_option = [&](const Node& node) { return node.key != "type" && is_given(&node); };
  const Node* model = config.find("model");
  if (is_given(model) && (model->kind != Node::Kind::kMap || std::ranges::any_of(model->items, is_option)))
    return false;
  return std::ranges::none_of(std::array{"train.epochs", "train.optimizer", "train.sparse_optimizer"},
                              [&](const char* key) { return is_given(config.find_dotted(key)); });
}

Names apply_recipe(Node& config, const DataConfig& data, const DataSample& sample, double rows) {
  Names chosen;
  const auto choose = [&](const char* key, const Node& value) { set_if_open(config, key, value, chosen); };
  const Node* given = config.find_dotted("model.type");
  const std::string type = given != nullptr ? given->text : "";
  if (type == "graph" || type == "lr" || type == "fm" || type == "ffm") return chosen;
  const Schema& schema = data.schema;
  const bool has_quantiles = std::ranges::count(schema.dense, true, &DenseSlot::by_quantiles) > 0;
  if (rows >= kManyRows && has_quantiles && schema.sparse.size() >= 2) choose("model.embed_quantiles", false);
  if (rows >= kManyRows || rows < kMinRows || !leaves_training_open(config)) return chosen;

  const bool is_small = rows < kFewRows;
  const bool has_one_output = schema.labels.size() == 1 && schema.labels.front().kind != LabelKind::kClass;
  // One member of these costs as much as several of the others.
  const bool is_heavy = type == "xdeepfm" || type == "autoint" || ranks_with_history(type);
  choose("model.members", std::min(choose_members(schema, rows), is_heavy ? size_t{2} : SIZE_MAX));
  if (const Names slots = choose_pair_slots(schema, sample, rows); has_one_output && !slots.empty())
    choose("model.pair_slots", slots);
  choose("model.field_dropout", is_small ? 0.1 : 0.03);
  choose("model.dropout", is_small ? 0.2 : 0.1);
  choose("train.batch_size", size_t{512});
  if (is_small) {
    choose("train.optimizer.lr", 0.003);
    choose("train.sparse_optimizer.type", "adagrad");
    choose("train.patience", size_t{6});
  }
  if (data.holdout > 0) choose("train.refit", true);
  return chosen;
}

// Every step pays for its negatives, so batches are as large as leaves an epoch enough steps.
size_t retrieval_batch_size(size_t events) {
  constexpr size_t kStepsPerEpoch = 128;
  return std::bit_floor(std::clamp<size_t>(events / kStepsPerEpoch, 32, 4096));
}

Names apply_retrieval_recipe(Node& config, const DataConfig& data) {
  Names chosen;
  // A model of the next event is judged on each user's next event.
  const Node* type = config.find_dotted("model.type");
  if (type != nullptr && type->text == "sasrec" && data.holdout > 0 && config.find_dotted("data.time") != nullptr)
    set_if_open(config, "data.holdout_by", "last", chosen);
  const bool is_validated = data.holdout > 0 || !data.valid.empty();
  if (is_validated && config.find_dotted("train.epochs") == nullptr &&
      config.find_dotted("train.schedule") == nullptr) {
    set_if_open(config, "train.schedule.type", "plateau", chosen);
    set_if_open(config, "train.schedule.factor", 0.3, chosen);
  }
  return chosen;
}

void inherit_recipe(Node& config, const Node& saved) {
  if (describes_retrieval(saved))
    inherit_if_absent(config, saved,
                      {"train.batch_size", "train.schedule", "eval.seen", "model.temperature", "data.holdout_by"});
  inherit_if_absent(config, saved, {"model.embed_quantiles"});
  if (saved.find_dotted("model.members") == nullptr) return;
  for (const char* key : kChosenKeys) inherit_if_absent(config, saved, {key});
}

}  // namespace rectool
