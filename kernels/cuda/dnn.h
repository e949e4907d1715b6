#pragma once

#include "kernels/cuda/context.h"

namespace rectool::cuda {

// The Backend operations that cuDNN has.
class Dnn {
 public:
  Dnn() = default;
  Dnn(const Dnn&) = delete;
  Dnn& operator=(const Dnn&) = delete;
  virtual ~Dnn() = default;

  // The file and its version.
  virtual std::string describe() const = 0;
  virtual void softmax(ConstMatrix x, Matrix y) = 0;
  virtual void softmax_backward(ConstMatrix y, ConstMatrix dy, Target dx) = 0;
  virtual void normalize(const Normalization& norm, ConstMatrix x, Matrix y) = 0;
  virtual void normalize_backward(const Normalization& norm, ConstMatrix x, ConstMatrix dy, Target dx, float* d_gain,
                                  float* d_shift) = 0;
};

// Throws MissingLibrary if cuDNN is not installed, or was not when rectool was built.
std::unique_ptr<Dnn> open_dnn(Context& context);

}  // namespace rectool::cuda
