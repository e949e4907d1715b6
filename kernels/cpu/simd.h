#pragma once

#include <string_view>
#include <vector>

#include "kernels/operations.h"

namespace rectool {

// A part of a matrix product. B is read in panels of `panel_width` columns, and in whole vectors.
// A panel's rows start on a vector's boundary.
struct GemmTile {
  const float* a = nullptr;
  size_t a_row_stride = 0;
  size_t a_depth_stride = 0;
  const float* b = nullptr;
  size_t b_column_stride = 0;  // A panel starts at its first column times this.
  size_t b_depth_stride = 0;
  size_t panel_width = 0;
  size_t depth = 0;  // at most kGemmDepth
  Target out;
  bool transpose_out = false;  // only for the sparse kernel, and without bias or relu
  const float* bias = nullptr;
  bool relu = false;

  size_t rows() const { return transpose_out ? out.matrix.cols : out.matrix.rows; }
  size_t cols() const { return transpose_out ? out.matrix.rows : out.matrix.cols; }
};

inline constexpr size_t kGemmDepth = 512;
// Rows of the output that the dense kernel keeps in registers. Its panels are two vectors wide.
inline constexpr size_t kGemmStripRows = 6;
// The sparse kernel's panels are whole vectors wide, and 64 of their rows must leave room in 32 KiB of L1.
inline constexpr size_t kSparseTileRows = 64;
inline constexpr size_t kMinSparseVectors = 4;
constexpr size_t most_sparse_vectors(size_t lanes) { return lanes > 8 ? 7 : 12; }

// Single-threaded kernels, compiled once per instruction set. Each does a part of the Backend operation of its name.
struct SimdKernels {
  size_t lanes;
  // Copies a part of B into a part of a panel, and pads its rows with zeros.
  void (*pack)(ConstMatrix b, bool transposed, Matrix to);
  void (*gemm)(const GemmTile& tile);
  void (*sparse_gemm)(const GemmTile& tile);
  void (*multiply)(const Product& op);
  float (*sum_squares)(ConstMatrix x);
  void (*relu)(ConstMatrix x, Matrix y);
  void (*relu_backward)(ConstMatrix y, ConstMatrix dy, Target dx);
  void (*dropout)(const DropoutMask& mask, ConstMatrix x, Target y);
  void (*embed)(const Bag& bag, size_t first_row, Matrix y);
  void (*embed_backward)(const Bag& bag, ConstMatrix dy, size_t first_key, size_t keys);
  void (*fm)(size_t dim, ConstMatrix x, Matrix y);
  void (*fm_backward)(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx);
  void (*pairwise_dots)(size_t dim, ConstMatrix x, Matrix y);
  void (*pairwise_dots_backward)(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx);
  void (*moments)(ConstMatrix x, float* mean, float* variance);
  void (*normalize)(const Normalization& norm, ConstMatrix x, Matrix y);
  void (*normalize_backward)(const Normalization& norm, ConstMatrix x, ConstMatrix dy, Target dx, float* d_gain,
                             float* d_shift);
  void (*update)(const UpdateRule& rule, Matrix values, const float* gradient);
  void (*update_rows)(const UpdateRule& rule, float* const* rows, ConstMatrix gradients);
  double (*skip_gram)(const SkipGram& op, size_t first, size_t count, bool copies_contexts);
  void (*sampled_softmax)(const SampledSoftmax& op, size_t first_row, size_t rows);
  void (*smooth_activate)(Activation function, ConstMatrix x, Matrix y);
  void (*smooth_activate_backward)(Activation function, ConstMatrix x, ConstMatrix dy, Target dx);
  void (*transpose_fields)(const FieldTranspose& op, ConstMatrix x, Target y);
  void (*layer_norm)(const LayerNorm& op, Matrix y);
  void (*layer_norm_backward)(const LayerNorm& op, ConstMatrix dy, Target dx, float* d_gain, float* d_shift);
  void (*gather)(const uint32_t* indices, ConstMatrix x, Target y);
  void (*sum_segments)(const uint32_t* offsets, ConstMatrix x, Target y);
  void (*segment_softmax)(const uint32_t* offsets, size_t segments, const float* x, float* y);
  void (*attention)(const Attention& op, size_t segment, size_t head);
  void (*attention_backward)(const Attention& op, size_t segment, size_t head, ConstMatrix d_output, Matrix d_input);
};

struct InstructionSet {
  std::string_view name;
  bool supported = false;  // by this machine
  const SimdKernels* kernels = nullptr;
};

// Those built in, best first. The last is supported everywhere.
std::vector<InstructionSet> instruction_sets();

}  // namespace rectool
