#pragma once

#include "kernels/cuda/context.h"
#include "kernels/gpu.h"

namespace rectool::cuda {

// From one product of a batch to the next, in floats.
struct BatchStrides {
  size_t count = 0;
  size_t a = 0;
  size_t b = 0;
  size_t out = 0;
};

// cuBLAS, for row-major matrices.
class Blas {
 public:
  Blas(Context& context, Precision precision);
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  // The file and its version.
  std::string describe() const;
  // Without the bias and ReLU.
  void gemm(const Gemm& op, const std::optional<BatchStrides>& batch = {});

 private:
  class Binding;
  std::unique_ptr<Binding> binding_;
};

}  // namespace rectool::cuda
