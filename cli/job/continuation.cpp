#include "cli/job/continuation.h"

#include "cli/job/settings.h"
#include "core/base/error.h"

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

void inherit_label_scales(Node& config, const Node& saved) {
  const Node* labels = saved.find_dotted("data.label");
  if (labels == nullptr || config.find_dotted("data.label") == nullptr) return;
  for (Node& label : config.child("data").child("label").items) {
    if (const Node* before = labels->find(label.key)) inherit_if_absent(label, *before, {"center", "scale"});
  }
}

bool asks_for_inference(const Node& config) {
  Node resolved;
  Section data = Section(config, resolved).section("data");
  return data.flag("infer", data.peek("sparse") == nullptr && data.peek("dense") == nullptr);
}

}  // namespace

void inherit_if_absent(Node& config, const Node& saved, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    const Node* before = saved.find_dotted(key);
    if (before != nullptr && config.find_dotted(key) == nullptr) config.set_dotted(key, *before);
  }
}

Node continued_config(const Node& parent, const GivenConfig& given) {
  const Node typed = given.typed_alone();
  const Node* command = parent.find_dotted("data.pipe_command");
  if (command != nullptr && typed.find_dotted("data.pipe_command") == nullptr) {
    throw ConfigError(
        "the parent's data went through the command {}, and a command from another run's directory is never run\n  "
        "give it with --set data.pipe_command=..., or give your own config with -c",
        quote(command->text));
  }
  Node base = inherited_config(parent, kContinuing);
  // The default holdout follows from `data.valid` and `train.epochs`. If either changes, so must the holdout.
  if (parent.find_dotted("data.valid") != nullptr || typed.find_dotted("train.epochs") != nullptr)
    base.erase_dotted("data.holdout");
  // Likewise, the defaults of these two follow from the keys before them.
  if (typed.find_dotted("data.time") != nullptr) base.erase_dotted("data.holdout_by");
  if (typed.find_dotted("data.time") != nullptr || typed.find_dotted("data.holdout_by") != nullptr)
    base.erase_dotted("train.refit");
  // The saved schedule has the defaults of its own type written out, and they would be wrong for another type.
  if (typed.find_dotted("train.schedule.type") != nullptr) base.erase_dotted("train.schedule");
  return given.laid_over(std::move(base));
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
      overlay(merged, key == "model" ? *given : given->as_entries());
    }
    config.set_dotted(key, merged);
  }
  inherit_if_absent(config, saved,
                    {"data.infer", "data.keys", "data.time", "data.negative_sample_rate", "data.item", "eval.seen"});
  if (config.find_dotted("train.optimizer") == nullptr)
    inherit_if_absent(config, saved, {"train.optimizer", "train.sparse_optimizer"});
}

void mark_added_slots(Node& config, const Node& saved) {
  for (const char* kind : {"sparse", "dense"}) {
    const Node* given = config.child("data").find(kind);
    if (given == nullptr) continue;
    Node slots = given->as_entries();
    const Node* before = saved.find("data")->find(kind);
    for (Node& slot : slots.items) {
      if (before == nullptr || before->find(slot.key) == nullptr) slot.set("added", true);
    }
    config.child("data").set(kind, slots);
  }
}

void inherit_inferred(Node& config, const Node& saved) {
  inherit_if_absent(config, saved, {"data.keys"});
  inherit_label_scales(config, saved);
  if (saved.find_dotted("data.infer") == nullptr || !asks_for_inference(config)) return;
  for (const std::string_view key : {"data.sparse", "data.dense"}) {
    const Node* before = saved.find_dotted(key);
    if (before == nullptr) continue;
    Node merged = *before;
    if (const Node* given = config.find_dotted(key)) overlay(merged, given->as_entries());
    config.set_dotted(key, merged);
  }
  if (const Node* before = saved.find_dotted("data.ignore")) {
    Node merged = before->as_entries();
    if (const Node* given = config.find_dotted("data.ignore")) overlay(merged, given->as_entries());
    Names ignored;
    for (const Node& name : merged.items) ignored.push_back(name.key);
    config.set_dotted("data.ignore", ignored);
  }
  inherit_if_absent(config, saved, {"data.time"});
  config.set_dotted("data.infer", false);
}

}  // namespace rectool
