#pragma once

#include <optional>
#include <variant>
#include <vector>

#include <span>
#include "kernels/operations.h"

// The operators that all layers are made of. Each is a plain struct without state: all matrices are the workspace's.
namespace rectool {

class Workspace;

using TensorId = size_t;

struct EmbedOp {
  struct Lookup {
    size_t slot;
    size_t table;
    size_t table_column;
    size_t output_column;
  };
  std::vector<Lookup> lookups;
  size_t dim = 0;
  bool mean = false;
  TensorId output = 0;  // If it belongs to a sequence, the entries are not pooled.
};

// Turns numbers into vectors. Each edge of a slot has a vector, and a number's lies on the line between those of the
// edges on either side (after Gorishniy et al. 2022). One more vector stands for a missing number.
struct EmbedNumbersOp {
  struct Lookup {
    size_t quantile_column;  // its place in Graph::quantile_columns
    TensorId vectors;
    size_t output_column;
  };
  std::vector<Lookup> lookups;
  TensorId output = 0;
};

// Sums the dot products of all pairs of entries within each bag. That is half of what the square of the bag's sum has
// beyond the sum of its entries' squares (Rendle 2010).
struct BagPairsOp {
  EmbedOp sums;
  TensorId squares = 0;  // It is shaped as the sums.
  TensorId output = 0;
};

// output = scale * input + shift
struct RescaleOp {
  float scale = 1;
  float shift = 0;
  TensorId input = 0;
  TensorId output = 0;
};

struct LinearOp {
  TensorId input = 0;
  TensorId weight = 0;
  std::optional<TensorId> bias;
  bool relu = false;
  TensorId output = 0;
};

// Names a range of a tensor's columns.
struct Slice {
  TensorId tensor = 0;
  size_t column = 0;
  size_t width = 0;
};

// Sums of products, placed side by side: concatenation, addition, gating, crossing and mixing are all of this form.
// A factor with one row or one column is repeated to fit. A term of width 1 gets the sum of its product's columns.
struct CombineOp {
  struct Term {
    Slice a;
    std::optional<Slice> b;
    size_t column;  // terms that share a column are added
    size_t width;
  };
  std::vector<Term> terms;
  TensorId output = 0;
};

struct ActivateOp {
  Activation function = Activation::kRelu;
  TensorId input = 0;
  TensorId output = 0;
};

struct DropoutOp {
  float rate = 0;
  uint64_t stream = 0;
  std::optional<TensorId> field_factors;  // With it, whole fields are dropped. It has a column for each.
  TensorId input = 0;
  TensorId output = 0;
};

struct BatchNormOp {
  TensorId input = 0;
  TensorId gain = 0;
  TensorId shift = 0;
  TensorId running_mean = 0;
  TensorId running_variance = 0;
  TensorId batch_moments = 0;  // two rows
  TensorId output = 0;
};

// The dot products of all pairs of fields, summed or listed.
struct InteractOp {
  bool summed = false;
  size_t dim = 0;
  TensorId input = 0;
  TensorId output = 0;
};

struct LayerNormOp {
  TensorId input = 0;
  TensorId gain = 0;
  TensorId shift = 0;
  TensorId output = 0;
};

struct TransposeOp {
  FieldTranspose transpose;
  TensorId input = 0;
  TensorId output = 0;
};

// Moves values between the rows of a batch and the entries of a sequence. A row without entries pools to zeros.
struct MoveRowsOp {
  enum class Kind {
    kRepeat,  // Each entry gets its row's value.
    kToLast,  // Only the last entry does.
    kSum,
    kMean,
    kLast,
    kExtend,  // The input belongs to the sequence that `sequence` extends. The added entries get zeros.
  };

  Kind kind = Kind::kRepeat;
  size_t sequence = 0;
  TensorId input = 0;
  TensorId output = 0;
};

// Makes an entry of each field of a row, or a field of each entry.
struct ReshapeOp {
  size_t fields = 0;
  bool to_entries = true;
  TensorId input = 0;
  TensorId output = 0;
};

// Gives each entry the vector of its place.
struct PositionsOp {
  size_t sequence = 0;
  bool from_end = false;
  TensorId vectors = 0;
  TensorId output = 0;
};

// The softmax over the entries of each row, of a tensor that is one wide.
struct SegmentSoftmaxOp {
  size_t sequence = 0;
  TensorId input = 0;
  TensorId output = 0;
};

struct AttentionOp {
  size_t sequence = 0;
  size_t heads = 1;
  bool causal = false;
  float scale = 1;
  TensorId input = 0;  // It has the queries, keys and values, and no other operator reads it.
  TensorId output = 0;
};

struct HeadOutputs {
  TensorId predictions = 0;
  TensorId losses = 0;
};

// In an ensemble, each member learns from a head of its own, and one more head scores their mean.
enum class HeadRole { kBoth, kLearns, kScores };

struct HeadOp {
  HeadRole role = HeadRole::kBoth;
  LossKind loss = LossKind::kLogistic;
  size_t label = 0;
  float weight = 1;
  TensorId input = 0;
  TensorId input_gradient = 0;  // holds the gradient between the two passes
  HeadOutputs outputs;
};

using Operator = std::variant<EmbedOp, EmbedNumbersOp, BagPairsOp, RescaleOp, LinearOp, CombineOp, ActivateOp,
                              DropoutOp, BatchNormOp, InteractOp, LayerNormOp, TransposeOp, MoveRowsOp, ReshapeOp,
                              PositionsOp, SegmentSoftmaxOp, AttentionOp, HeadOp>;

// Each operator is written once, in Backend operations.
void run_forward(std::span<const Operator> operators, Workspace& work);
// It takes them in reverse order, so the gradient of each one's output is complete. It may overwrite those gradients.
void run_backward(std::span<const Operator> operators, Workspace& work);

}  // namespace rectool
