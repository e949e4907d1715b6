#pragma once

#include <map>

#include "kernels/backend.h"
#include "kernels/cpu/operation_queue.h"
#include "kernels/cpu/simd.h"

namespace rectool {

// Runs a Gemm on the CPU: chooses the kernel, packs the right operand if it must, and gives the tiles to the threads.
//
// Behind a ReLU half or more of the activations are zero, and as many of their gradients, so all but the first of a
// network's products have a sparse operand. Its zeros are skipped (Gong et al. 2020). Both kernels add in the order of
// depth, so the choice between them changes no bit of a finite result.
class MatrixProduct {
 public:
  MatrixProduct(Backend& memory, OperationQueue& queue, const SimdKernels& simd)
      : memory_(memory), queue_(queue), simd_(simd) {}

  void operator()(const Gemm& op);

 private:
  // A matrix as the product reads it.
  struct Operand {
    ConstMatrix stored;
    bool transposed;

    size_t rows() const { return transposed ? stored.cols : stored.rows; }
    size_t cols() const { return transposed ? stored.rows : stored.cols; }
    Operand flipped() const { return {stored, !transposed}; }
    Operand row_range(size_t first, size_t count) const {
      return {transposed ? stored.columns(first, count) : stored.row_range(first, count), transposed};
    }
    Operand columns(size_t first, size_t count) const { return flipped().row_range(first, count).flipped(); }
  };

  struct Plan {
    bool sparse = false;
    bool swapped = false;  // it computes the transpose, b' a'
    size_t panel_width = 0;
  };

  // The right operand as the kernels read it.
  struct Panels {
    ConstMatrix memory;
    size_t column_stride;
    size_t depth_stride;
  };

  Plan plan(const Gemm& op) const;
  size_t sparse_panel_width(size_t cols) const;
  Panels panels_of(Operand b, size_t width, bool is_constant);
  void pack(Operand b, size_t width, Matrix panels);
  void add_rows(const GemmTile& whole, bool sparse, ConstMatrix a, ConstMatrix b);
  void add_tiles(const GemmTile& whole, bool sparse, ConstMatrix a, ConstMatrix b);

  Backend& memory_;
  OperationQueue& queue_;
  const SimdKernels& simd_;
  std::map<std::pair<const float*, size_t>, Buffer<float>> constant_panels_;  // by operand and panel width
};

}  // namespace rectool
