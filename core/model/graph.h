#pragma once

#include <optional>

#include "core/base/text_table.h"
#include "core/model/operators.h"
#include "core/params/layout.h"

namespace rectool {

// A matrix that a model computes or borrows.
struct Tensor {
  std::string name;
  size_t width = 0;
  size_t field_dim = 0;              // a row is width / field_dim vectors, which fm and dot layers pair up
  bool trainable = false;            // whether any parameter lies behind it, so that it needs a gradient
  std::optional<size_t> fixed_rows;  // otherwise it has a row for each of the batch's
  std::optional<size_t> parameter;   // its place in Layout::dense
  std::optional<size_t> sequence;    // With one of Graph::sequences, it has a row for each of that one's entries.
};

// Gives each row of a batch an ordered list of entries. The lists lie back to back, without padding.
struct Sequence {
  enum class Kind {
    kSlot,      // The entries are those of the slot `source`.
    kFields,    // Every row has `source` entries.
    kExtended,  // The entries are those of the sequence `source`, and one more.
  };

  Kind kind = Kind::kSlot;
  size_t source = 0;
  size_t longest = 0;

  bool operator==(const Sequence&) const = default;
};

// One line of the summary that training starts with.
struct LayerSummary {
  std::string name;
  std::string type;
  TensorId output = 0;
  size_t parameters = 0;
  size_t per_key = 0;
};

// A column of the dense input whose numbers are placed among edges.
struct QuantileColumn {
  size_t column = 0;
  std::vector<float> edges;
};

// Some sparse slots whose values are paired, each with each. A row's pairs are a bag, which operators see as one more
// slot after the data's. Their table likewise follows the data's tables.
struct PairSet {
  std::vector<size_t> slots;
  std::vector<size_t> tables;  // of those slots

  // Lists the pairs as places in `slots`.
  std::vector<std::pair<size_t, size_t>> pairs() const;
};

// How two towers are trained. docs/config.md describes each.
struct RetrievalOptions {
  double temperature = 0.1;
  size_t negatives = 1024;
  size_t history = 200;
  size_t targets = 8;
};

// The end of a graph that retrieves items. Such a graph has two towers, each with rows of its own. An item's score for
// a user is the product of their vectors, plus the item's bias, plus a term for repeats.
struct RetrievalHead {
  static constexpr size_t kRepeatWeights = 148;

  size_t user_operators = 0;  // The user's tower has the first so many, and the item's has the rest.
  TensorId user = 0;          // It is divided by the temperature already.
  // If the tower has a vector for each entry of the history, then `user` is the last of these, and all are trained.
  std::optional<TensorId> user_entries;
  TensorId item = 0;
  std::optional<TensorId> item_bias;
  TensorId repeat_weights = 0;
  RetrievalOptions options;

  // Gives the length of the histories, if training is at each of their entries.
  std::optional<size_t> window() const { return user_entries ? std::optional(options.history) : std::nullopt; }
};

// A checked plan of a model: its operators in order, and the shape of everything. It owns no numbers.
struct Graph {
  std::vector<Tensor> tensors;
  std::vector<Operator> operators;
  Layout layout;
  TensorId dense_input = 0;
  std::vector<QuantileColumn> quantile_columns;
  std::vector<PairSet> pair_sets;
  std::vector<Sequence> sequences;
  std::vector<HeadOutputs> heads;  // by label
  std::optional<RetrievalHead> retrieval;
  std::vector<LayerSummary> layers;
  double negative_sample_rate = 1;  // Scores are corrected for it, except in training.

  // Without an order, no part of a user's history is the latest, so all of it counts if it is only pooled.
  bool pools_whole_history(bool events_have_order) const { return !events_have_order && sequences.empty(); }
};

// Each layer's shape and parameter count, for people. Of an ensemble it has the first member.
TextTable layer_table(const Graph& graph);
// That, and the totals.
std::string describe(const Graph& graph);

}  // namespace rectool
