#include "cli/job/deciding/search_space.h"

#include <fmt/ranges.h>

#include "core/config/yaml.h"

namespace rectool {
namespace {

// Gives a scalar or a list on one line.
std::string as_set_takes_it(const Node& value) {
  if (value.kind != Node::Kind::kList) return value.kind == Node::Kind::kNull ? "null" : value.text;
  Names items;
  for (const Node& item : value.items) items.push_back(as_set_takes_it(item));
  return fmt::format("[{}]", fmt::join(items, ","));
}

// What suits a rate or a penalty depends on the optimizer, so rates are tried around the default's.
Names rates_around(const Node& config, const char* key) {
  const double rate = parse_number(config.find_dotted(key)->text).value_or(0);
  Names rates;
  for (const double factor : {0.25, 0.5, 1.0, 2.0, 4.0}) rates.push_back(fmt::format("{:g}", rate * factor));
  return rates;
}

std::map<std::string, Names> stated_space(const Job& job) {
  const Node& config = job.resolved;
  const std::string type = config.find_dotted("model.type")->text;
  std::map<std::string, Names> space;
  const auto offer = [&](const char* key, Names values) {
    if (config.find_dotted(key) != nullptr) space[key] = std::move(values);
  };
  for (const char* key : {"train.optimizer.lr", "train.sparse_optimizer.lr"}) offer(key, rates_around(config, key));
  offer("train.sparse_optimizer.l2", {"0", "1e-06", "1e-05", "0.0001"});
  if (job.data.schema.is_retrieval) {
    offer("model.embedding_dim", {"32", "64", "128", "256"});
    offer("model.negatives", {"256", "1024", "4096"});
    offer("model.id_dropout", {"0.1", "0.3", "0.6"});
    offer("model.latest_weight", {"0", "0.3", "1"});
    offer("model.dropout", {"0", "0.1", "0.2", "0.4"});
    offer("model.blocks", {"1", "2", "3"});
    offer("model.heads", {"1", "2"});
    if (type == "two_tower") offer("model.temperature", {"0.05", "0.07", "0.1", "0.14", "0.2"});
    return space;
  }
  offer("train.batch_size", {"256", "512", "1024"});
  offer("model.embedding_dim", {"8", "16", "32", "64"});
  offer("model.dropout", {"0", "0.1", "0.2", "0.3", "0.5"});
  offer("model.field_dropout", {"0", "0.03", "0.1", "0.2"});
  offer("model.cross_layers", {"1", "2", "3"});
  if (type != "autoint") offer("model.hidden", {"[64,32]", "[128,64]", "[256,128]", "[256,128,64]"});
  return space;
}

}  // namespace

GivenConfig with_choices(GivenConfig config, const Choices& choices) {
  for (const auto& [key, value] : choices) config.typed.push_back(parse_assignment(key + "=" + value));
  return config;
}

std::string describe(const Choices& choices) {
  Names parts;
  for (const auto& [key, value] : choices) parts.push_back(printable(key + "=" + value));
  return parts.empty() ? "the default" : fmt::format("{}", fmt::join(parts, " "));
}

SearchSpace::SearchSpace(const Job& base, const GivenConfig& given, const Names& overrides)
    : values_(stated_space(base)) {
  const Node typed = given.typed_alone();
  std::erase_if(values_, [&](const auto& entry) {
    // A run that continues another has its model already.
    return typed.find_dotted(entry.first) != nullptr || (parent_of(base.resolved) && entry.first.starts_with("model."));
  });
  for (const std::string& assignment : overrides) override_with(assignment);
  if (values_.empty()) throw ConfigError("--space: no key is left to search");
  for (const auto& entry : values_) {
    if (const Node* value = base.resolved.find_dotted(entry.first)) defaults_[entry.first] = as_set_takes_it(*value);
  }
}

void SearchSpace::override_with(const std::string& assignment) {
  const Assignment given = parse_assignment(assignment);
  const std::string& key = given.key;
  if ((!key.starts_with("model.") && !key.starts_with("train.")) || key == "train.monitor" || key == "train.seed" ||
      key == "train.refit") {
    throw ConfigError(
        "--space: {} cannot be searched\n  trials may differ in how they learn, but not in their data or in how they "
        "are judged",
        quote(key));
  }
  values_.erase(key);
  if (given.value.kind == Node::Kind::kNull) return;
  if (given.value.kind != Node::Kind::kList || given.value.items.empty())
    throw ConfigError("--space: {} needs a list of values, such as [0,0.1,0.3], or null", quote(key));
  for (const Node& value : given.value.items) values_[key].push_back(as_set_takes_it(value));
}

Choices SearchSpace::vary(Choices choices, double share, Random& random) const {
  const size_t certain = random.below(values_.size());
  size_t place = 0;
  for (const auto& [key, values] : values_) {
    if (place++ != certain && random.uniform() >= share) continue;
    const std::string& value = choices[key] = values[random.below(values.size())];
    if (defaults_.contains(key) && defaults_.at(key) == value) choices.erase(key);
  }
  return choices;
}

}  // namespace rectool
