#pragma once

#include "kernels/cuda/context.h"
#include "kernels/gpu.h"

namespace rectool::cuda {

// Matrix products by cuBLASLt, which adds the bias and applies ReLU as it writes the result.
class Blas {
 public:
  Blas(Context& context, Precision precision);
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  // The file and its version.
  std::string describe() const;
  void gemm(const Gemm& op);

 private:
  class Binding;
  std::unique_ptr<Binding> binding_;
};

}  // namespace rectool::cuda
