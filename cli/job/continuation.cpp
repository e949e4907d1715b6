#include "cli/job/continuation.h"

namespace rectool {
namespace {

void overlay(Node& under, const Node& over) {
  if (under.kind != Node::Kind::kMap || over.kind != Node::Kind::kMap) {
    const std::string key = under.key;
    under = over;
    under.key = key;
    return;
  }
  for (const Node& item : over.items) {
    if (item.kind != Node::Kind::kNull) overlay(under.child(item.key), item);
  }
}

// A name, or a list of them, stands for entries without options.
Node as_entries(const Node& given) {
  if (given.kind == Node::Kind::kMap) return given;
  Node entries = Node::map();
  if (given.kind == Node::Kind::kScalar) entries.set(given.text, Node::map());
  for (const Node& item : given.items) entries.set(item.text, Node::map());
  return entries;
}

}  // namespace

Node saved_as_base(Node saved) {
  saved.erase_dotted("train.threads");
  return saved;
}

Node parent_as_base(Node saved, const Node& typed) {
  if (const Node* command = saved.find_dotted("data.pipe_command");
      command != nullptr && typed.find_dotted("data.pipe_command") == nullptr) {
    throw ConfigError(
        "the parent's data went through the command {}, and a command from another run's directory is never run\n  "
        "give it with --set data.pipe_command=..., or give your own config with -c",
        quote(command->text));
  }
  const bool fixed_length = typed.find_dotted("train.epochs") != nullptr || reads_standard_input(typed);
  if (fixed_length || saved.find_dotted("data.valid") != nullptr) saved.erase_dotted("data.holdout");
  if (typed.find_dotted("train.schedule.type") != nullptr) saved.erase_dotted("train.schedule");
  for (const char* key : {"data.train", "data.valid", "data.pipe_directory", "eval.negative_sample_rate", "output"})
    saved.erase_dotted(key);
  return saved_as_base(std::move(saved));
}

void inherit_model(Node& config, const Node& saved) {
  for (const std::string_view key : {"data.label", "data.sparse", "data.dense", "model"}) {
    const Node* before = saved.find_dotted(key);
    const Node* given = config.find_dotted(key);
    if (before == nullptr) continue;
    Node merged = *before;
    for (Node& slot : merged.items) slot.erase_dotted("expire_after");  // no part of the model
    // Another type of model has other keys, and is refused for its type.
    const Node* type = given != nullptr && key == "model" ? given->find("type") : nullptr;
    if (type != nullptr && type->text != before->find("type")->text) {
      merged = Node::map({{"type", *type}});
    } else if (given != nullptr) {
      overlay(merged, key == "model" ? *given : as_entries(*given));
    }
    config.set_dotted(key, merged);
  }
  config.set_dotted("data.infer", false);
  const Node* rate = saved.find_dotted("data.negative_sample_rate");
  if (rate != nullptr && config.find_dotted("data.negative_sample_rate") == nullptr)
    config.set_dotted("data.negative_sample_rate", *rate);
  if (config.find_dotted("train.optimizer") != nullptr) return;
  for (const char* key : {"train.optimizer", "train.sparse_optimizer"}) {
    const Node* before = saved.find_dotted(key);
    if (before != nullptr && config.find_dotted(key) == nullptr) config.set_dotted(key, *before);
  }
}

std::optional<std::string> first_change(const Job& saved, const Job& job, bool (*binds)(std::string_view key)) {
  const Settings before = settings_of(saved);
  const Settings now = settings_of(job);
  Names keys{"model.type"};  // first, as other keys follow from it
  for (const Settings* settings : {&before, &now}) {
    for (const auto& entry : *settings) keys.push_back(entry.first);
  }
  for (const std::string& key : keys) {
    const auto value = [&](const Settings& settings) {
      return settings.contains(key) ? printable(settings.at(key)) : "not set";
    };
    if (binds(key) && value(before) != value(now))
      return fmt::format("{} was {} and is now {}", printable(key), value(before), value(now));
  }
  return std::nullopt;
}

bool shapes_parameters(std::string_view key) {
  if (key.starts_with("data.sparse."))
    return !key.ends_with(".size") && !key.ends_with(".expire_after") && !key.ends_with(".min_count") &&
           !key.ends_with(".separator");
  if (key.starts_with("data.dense.")) return !key.ends_with(".separator");
  return key.starts_with("model.") || key.starts_with("data.label") || key == "data.sparse" || key == "data.dense" ||
         key.ends_with("optimizer.type") || key.ends_with("optimizer.lazy");
}

}  // namespace rectool
