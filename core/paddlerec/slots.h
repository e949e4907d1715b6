#pragma once

#include "core/base/log.h"
#include "core/paddlerec/file.h"

// What PaddleRec keeps in its Python readers, recovered from the data. Each function completes a native `data` section
// that has its `train`.
namespace rectool {

struct ClickOptions {
  bool logarithms = false;  // of the dense values
  bool checks_ids = false;
};

// Slot text, raw Criteo, or what a command of the user's own prints. `typed` may decide the label, the dense slots and
// what to ignore.
void translate_click_slots(PaddleRecFile& file, const Node& typed, const ClickOptions& options, Node& data, Log& log);
void translate_census_columns(PaddleRecFile& file, std::string_view tasks_key, Node& data, Log& log);

std::vector<Path> patterns_in(const Node& data);

// All slots share one table, and the first owns it.
void set_shared_table(const Names& slots, const Node& size, Node& data);

// The pipe_command, if the file uses one and it is not a stock reader.
std::optional<Node> custom_command(PaddleRecFile& file);
// Refuses such a command, and warns of a reader that is not a stock one.
void require_stock_reader(PaddleRecFile& file, Log& log);

}  // namespace rectool
