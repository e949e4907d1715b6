#include "cli/job/give_way.h"

#include "cli/job/job.h"

namespace rectool {
namespace {

// A `type` or a `mode` says which keys its neighbours may be.
void let_neighbours_lapse(Node& config, const Node& typed) {
  if (config.kind != Node::Kind::kMap) return;
  const auto is_replaced = [&](const char* key) {
    return typed.find(key) != nullptr &&
           (config.find(key) == nullptr || config.find(key)->text != typed.find(key)->text);
  };
  const bool lapse = is_replaced("type") || is_replaced("mode");
  for (Node& item : config.items) {
    item.may_lapse = lapse;
    if (const Node* over = typed.find(item.key)) let_neighbours_lapse(item, *over);
  }
}

}  // namespace

void give_way(Node& config, const Node& typed) {
  const auto has = [&](std::string_view key) { return typed.find_dotted(key) != nullptr; };
  const auto is = [&](std::string_view key, std::string_view value) {
    return has(key) && typed.find_dotted(key)->text == value;
  };
  const auto erase_if = [&](bool condition, std::initializer_list<const char*> keys) {
    for (const char* key : keys) {
      if (condition) config.erase_dotted(key);
    }
  };
  const bool piped_in = reads_standard_input(typed);
  erase_if(piped_in || has("train.epochs"), {"train.patience"});
  erase_if(piped_in || has("data.valid"), {"data.holdout"});
  erase_if(piped_in || has("data.pipe_command"), {"data.cache", "data.cache_gib"});
  erase_if(is("data.on_bad_row", "fail"), {"data.max_bad_fraction"});
  if (is("train.device", "cpu")) erase_gpu_keys(config);
  let_neighbours_lapse(config, typed);
}

}  // namespace rectool
