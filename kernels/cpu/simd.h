#pragma once

#include <string_view>
#include <vector>

#include "kernels/operations.h"

namespace rectool {

// A part of a matrix product whose right operand is packed into panels of `panel_width` columns, each holding all
// `depth` rows back to back.
struct GemmTile {
  const float* a = nullptr;
  size_t a_row_stride = 0;
  size_t a_depth_stride = 0;
  const float* panels = nullptr;
  size_t depth = 0;
  Target out;
  const float* bias = nullptr;
  bool relu = false;
};

// Rows of the output that the product's inner loop keeps in registers.
inline constexpr size_t kGemmStripRows = 6;

// Single-threaded kernels, compiled once per instruction set. Each does a part of the Backend operation of its name.
struct SimdKernels {
  size_t panel_width;
  void (*pack_panel)(ConstMatrix b, bool transpose, float* panel);
  void (*gemm)(const GemmTile& tile);
  void (*multiply)(const Product& op);
  float (*sum_squares)(ConstMatrix x);
  void (*relu)(ConstMatrix x, Matrix y);
  void (*relu_backward)(ConstMatrix y, ConstMatrix dy, Target dx);
  void (*dropout)(const DropoutMask& mask, ConstMatrix x, Target y);
  void (*embed)(const Bag& bag, size_t first_row, Matrix y);
  void (*embed_backward)(const Bag& bag, ConstMatrix dy);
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
  double (*skip_gram)(const SkipGram& op, size_t first, size_t count);
};

struct InstructionSet {
  std::string_view name;
  bool supported = false;  // by this machine
  const SimdKernels* kernels = nullptr;
};

// Those built in, best first. The last is supported everywhere.
std::vector<InstructionSet> instruction_sets();

}  // namespace rectool
