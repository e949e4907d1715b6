#pragma once

#include <array>
#include <string_view>

namespace rectool {

// The keys that some type of model has. When --model replaces a file's type, only these may go unused.
inline constexpr auto kModelKeys = std::to_array<std::string_view>(
    {"attention",    "attention_hidden", "batch_norm",    "blocks",          "bottom_hidden", "cin",
     "cross_layers", "dropout",          "embed_dense",   "embed_quantiles", "embedding_dim", "experts",
     "factors",      "feed_forward",     "field_dropout", "gate_hidden",     "heads",         "hidden",
     "history",      "id_dropout",       "latest_weight", "layers",          "levels",        "members",
     "min_count",    "negatives",        "pair_slots",    "pooling",         "popularity",    "rank",
     "scaled",       "second_hidden",    "softmax",       "structure",       "subsample",     "targets",
     "task_experts", "task_weights",     "temperature",   "tower_hidden",    "window"});

}  // namespace rectool
