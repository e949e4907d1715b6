#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/matrix.h"

#ifdef __CUDACC__
#define RECTOOL_ANY_DEVICE __host__ __device__
#else
#define RECTOOL_ANY_DEVICE
#endif

// The arguments of the Backend's larger operations.
namespace rectool {

// How a matrix is stored. With kBf16 its numbers fill the first half of each row, and its View is still that of the
// floats. Only the operations that are told of it can read one, and only on a backend that `prefers_bf16`.
enum class Storage { kFloat, kBf16 };

// out = relu?(op(a) op(b) + bias)
struct Gemm {
  ConstMatrix a;
  ConstMatrix b;
  Target out;
  bool transpose_a = false;
  bool transpose_b = false;
  const float* bias = nullptr;  // one per column of `out`
  bool relu = false;
  // Whether ReLU may turn NaN into 0, as cuBLAS's is free to. Training can allow it: the weight's gradient is then not
  // finite either, and stops the run.
  bool may_clear_nan = false;
  // If true, `b` stays where it is, unchanged, while the backend is used. The backend may then keep its own form of it.
  bool b_is_constant = false;
  Storage a_storage = Storage::kFloat;
  Storage b_storage = Storage::kFloat;
  Storage out_storage = Storage::kFloat;

  size_t depth() const { return transpose_a ? a.rows : a.cols; }
};

// The way back through y = relu(x + bias). `dy` becomes the gradient of x, and its sum over the rows is the bias's.
struct BiasReluBackward {
  ConstMatrix y;
  Matrix dy;
  Target d_bias;
  Storage storage = Storage::kFloat;  // of `y` and `dy`
};

// out = scale * a * b, element by element. An operand with one row or one column is repeated along that axis, and an
// `out` with one row or one column receives the sum along it. So this one operation copies, adds, gates and reduces,
// and is its own gradient.
struct Product {
  ConstMatrix a;
  ConstMatrix b;  // without data: ones
  Target out;
  float scale = 1;
};

enum class Activation {
  kRelu,
  kSigmoid,
  kTanh,
  kSoftmax,
  kInverseRoot,  // 1 / sqrt(x + kRootEpsilon)
  kGelu,         // x times the normal distribution function of x (Hendrycks and Gimpel 2016)
  kSilu,         // x sigmoid(x)
};
inline constexpr float kRootEpsilon = 1e-8F;
inline constexpr float kInverseRootOfTwo = 0.70710678F;
inline constexpr float kNormalDensityAtZero = 0.39894228F;

// These functions fall and rise again, so their output does not tell their slope.
constexpr bool gradient_needs_input(Activation function) {
  return function == Activation::kGelu || function == Activation::kSilu;
}

// Zeroes each element with probability `rate` and scales the rest by 1 / (1 - rate).
struct DropoutMask {
  float rate = 0;
  uint64_t seed = 0;
  const uint32_t* positions = nullptr;  // each row's place in the whole batch, so that slicing keeps the mask
};

// One slot's ids for a batch: row r owns the entries from start(r) to start(r + 1).
struct Bag {
  const uint32_t* offsets = nullptr;  // null if each row has one entry
  const uint32_t* indices = nullptr;  // into `rows`
  const float* values = nullptr;      // a factor per entry, or null
  bool mean = false;                  // divide by the number of entries
  ConstMatrix rows;
  Matrix gradients;    // shaped as `rows`
  size_t table = 0;    // only bags of one table may share `gradients`
  size_t column = 0;   // where the pooled vector goes in the output: a multiple of its width, which all bags share
  size_t entries = 0;  // in all

  constexpr size_t start(size_t row) const { return offsets == nullptr ? row : offsets[row]; }
  constexpr float factor(size_t row, size_t entry) const {
    const float value = values != nullptr ? values[entry] : 1.0F;
    return mean ? value / static_cast<float>(start(row + 1) - start(row)) : value;
  }
};

// The place of the pair of fields i < j among pairwise_dots.
constexpr size_t pair_index(size_t i, size_t j, size_t fields) { return i * (2 * fields - i - 1) / 2 + (j - i - 1); }

// y = gain (x - mean) / sqrt(variance + epsilon) + shift, with one value of each per column.
struct Normalization {
  static constexpr float kEpsilon = 1e-5F;

  const float* mean = nullptr;
  const float* variance = nullptr;
  const float* gain = nullptr;
  const float* shift = nullptr;

  Normalization from(size_t column) const { return {mean + column, variance + column, gain + column, shift + column}; }
};

// Normalization with the moments of each row, and not of each column (Ba et al. 2016).
struct LayerNorm {
  ConstMatrix x;
  const float* gain = nullptr;
  const float* shift = nullptr;
};

// As an index, it stands for a row of zeros.
inline constexpr uint32_t kNoRow = UINT32_MAX;

// Cuts a matrix's rows into sequences: segment s has those from offsets[s] to offsets[s + 1], which may be none.
struct Segments {
  const uint32_t* offsets = nullptr;
  const uint32_t* owners = nullptr;  // each row's segment
  size_t count = 0;
};

// Multi-head attention within each segment (Vaswani et al. 2017). For each head, a row's output is the mean of the
// segment's values, weighted by the softmax of scale * (its query . their keys). The weights are never stored.
struct Attention {
  Segments segments;
  size_t heads = 1;
  bool causal = false;  // whether a row sees only itself and the rows before it
  float scale = 1;
  ConstMatrix input;  // queries, keys and values side by side, each as wide as the output
  Matrix output;

  enum Part : size_t { kQueries, kKeys, kValues };

  constexpr size_t head_dim() const { return output.cols / heads; }
  // Gives one head's columns of the input, or of its gradient.
  template <class T>
  constexpr View<T> part(View<T> all, Part which, size_t head) const {
    return all.columns(which * output.cols + head * head_dim(), head_dim());
  }
};

// Takes each row for a grid of `fields` by `dim / block` blocks of numbers, and swaps the grid's axes.
struct FieldTranspose {
  size_t fields = 0;
  size_t dim = 0;
  size_t block = 1;

  constexpr FieldTranspose inverse() const { return {dim / block, fields * block, block}; }
  // Gives the column from which a column of the result comes.
  constexpr size_t source(size_t column) const {
    return column / block % fields * dim + column / block / fields * block + column % block;
  }
};

enum class LossKind {
  kLogistic,     // binary cross-entropy of a logit
  kProbability,  // binary cross-entropy of a probability
  kSoftmax,      // cross-entropy of one logit per class; the label is the class's index
  kSquaredError,
};

// Row r gets losses[r] = scale * weights[r] * loss, and that value's gradient. Nothing is averaged here: only the
// parameter store knows the weight of the whole batch.
struct Loss {
  LossKind kind = LossKind::kLogistic;
  ConstMatrix input;
  const float* labels = nullptr;
  const float* weights = nullptr;
  float scale = 1;
  Matrix predictions;
  float* losses = nullptr;
  Matrix gradient;
};

// A list of numbers for each row: row r owns those from offsets[r] to offsets[r + 1].
struct RowLists {
  const uint32_t* offsets = nullptr;
  const uint32_t* values = nullptr;
};

// A softmax over a whole catalogue, estimated from some of it (Bengio and Senecal 2008). All users share a sample of
// negatives. Each also has some items of their own, which count exactly: their targets, and what they have had before.
// With W the sum of a user's target weights, and Z the sum of exp(score) over both kinds of item,
//   loss = W * log Z - (the sum of weight * score over the user's own items).
// As in Loss, nothing is averaged. Every user must have an own item.
struct SampledSoftmax {
  ConstMatrix users;
  ConstMatrix items;
  Matrix negative_scores;  // users by negatives, less the log of the chance of each draw; replaced by their gradient
  RowLists masked;         // the negatives that do not count for a user
  RowLists own;            // rows of `items`
  const float* target_weights = nullptr;  // for each own item
  float* own_scores = nullptr;            // what is added to the product of user and own item; replaced by its gradient
  float* losses = nullptr;
};

enum class OptimizerKind { kSgd, kMomentum, kAdagrad, kAdam, kFtrl };

// Gives how many values an optimizer keeps per weight. All start at zero.
constexpr size_t state_size(OptimizerKind kind) {
  if (kind == OptimizerKind::kSgd) return 0;
  return kind == OptimizerKind::kAdam || kind == OptimizerKind::kFtrl ? 2 : 1;
}

// One optimizer step. docs/training.md has the formulas.
struct UpdateRule {
  OptimizerKind kind = OptimizerKind::kSgd;
  float rate = 0;
  float gradient_scale = 1;
  float l1 = 0;
  float l2 = 0;
  float beta1 = 0;  // also momentum's decay
  float beta2 = 0;
  float epsilon = 0;      // also FTRL's beta
  float correction1 = 1;  // Adam's 1 / (1 - beta^step)
  float correction2 = 1;
  bool clippable = true;  // by GpuBackend::guard_updates

  RECTOOL_ANY_DEVICE float inverse_rate() const { return rate > 1e-30F ? 1 / rate : 0; }
};

// What idle steps do to a row with momentum: its weights move by `distance` times its velocity, which shrinks by
// `decay`.
struct MomentumCatchUp {
  float distance = 0;
  float decay = 1;

  // k idle steps add mu + mu^2 + ... + mu^k of the velocity.
  RECTOOL_ANY_DEVICE static MomentumCatchUp after(uint64_t idle_steps, double momentum) {
    const double left = std::pow(momentum, static_cast<double>(idle_steps));
    return {static_cast<float>(momentum * (1 - left) / (1 - momentum)), static_cast<float>(left)};
  }
};

// SGD on skip-gram with negative sampling (Mikolov et al. 2013), in place. Each word is the centre of a window, whose
// context words share its negatives (Ji et al. 2016). That makes a window a small matrix product, taken in tiles: all
// of a tile's scores come first, then each input row moves in turn, and then the output rows. A negative that is the
// centre word is left out. Windows may be taken in any order and at once, racing for their rows.
//
// The words may be cut into strands of equal length. The windows at the same place in each strand then share their
// negatives too, so a processor that takes them in turn fetches those rows once. It may work on copies of them
// meanwhile. Neighbouring windows must not share: their words are alike, and that costs a tenth of the accuracy.
struct SkipGram {
  static constexpr size_t kTileInputs = 16;
  static constexpr size_t kTileOutputs = 6;

  // Describes how many of its neighbours in `words` a window has.
  struct Reach {
    uint8_t before = 0;
    uint8_t after = 0;
  };

  size_t dim = 0;
  size_t negatives = 0;
  size_t window = 0;  // the longest reach
  size_t count = 0;
  const uint32_t* words = nullptr;
  const Reach* reaches = nullptr;
  const uint32_t* noise = nullptr;  // `negatives` words for each place
  float* const* inputs = nullptr;   // by word: its row as a context
  float* const* outputs = nullptr;  // by word: its row as a centre or a negative
  float first_rate = 0;
  float last_rate = 0;
  size_t vocabulary = 0;  // the length of `inputs` and `outputs`
  size_t strand_length = SIZE_MAX;

  constexpr size_t places() const { return count < strand_length ? count : strand_length; }
  constexpr size_t strands() const { return count == 0 ? 0 : ceil_div(count, places()); }
  constexpr float rate(size_t at) const {
    return first_rate + (last_rate - first_rate) * (static_cast<float>(at) / static_cast<float>(count));
  }
  constexpr size_t contexts(size_t at) const { return reaches[at].before + reaches[at].after; }
  constexpr size_t context_position(size_t at, size_t index) const {
    return at - reaches[at].before + index + (index < reaches[at].before ? 0 : 1);
  }
  constexpr uint32_t context(size_t at, size_t index) const { return words[context_position(at, index)]; }
  constexpr size_t place_of(size_t at) const { return at < strand_length ? at : at % strand_length; }
  // The centre, and then the negatives. These two take the window's place as well, to spare them a division.
  constexpr uint32_t target(size_t at, size_t place, size_t index) const {
    return index == 0 ? words[at] : noise[place * negatives + index - 1];
  }
  // The sign of the score that a target should have; 0 if it is left out, or past the last.
  constexpr float sign(size_t at, size_t place, size_t index) const {
    if (index == 0) return 1;
    return index > negatives || target(at, place, index) == words[at] ? 0 : -1;
  }
};

}  // namespace rectool
