// What `diagnose-cuda` tries of cuDNN and cuRAND, each call as its manual defines it.
#include <cudnn.h>
#include <curand.h>

#include <algorithm>
#include <random>

#include "tests/gpu/emulator/emulator.h"

struct cudnnContext {
  cudaStream_t stream = nullptr;
};
struct curandGenerator_st : cudnnContext {};

struct cudnnTensorStruct {
  size_t rows = 0;
  size_t cols = 0;
};

namespace {

const float* floats(const void* array) { return static_cast<const float*>(array); }

// out = alpha * value + beta * out, where with a beta of 0 `out` is not read.
class Blend {
 public:
  Blend(const void* alpha, const void* beta) : alpha_(*floats(alpha)), beta_(*floats(beta)) {}
  void operator()(void* array, size_t index, double value) const {
    float& out = static_cast<float*>(array)[index];
    out = static_cast<float>(alpha_ * value + (beta_ == 0 ? 0 : beta_ * out));
  }

 private:
  float alpha_;
  float beta_;
};

template <class Term>
double total(size_t count, const Term& term) {
  double sum = 0;
  for (size_t i = 0; i < count; ++i) sum += term(i);
  return sum;
}

using emulator::create;
using emulator::destroy;

template <class Status>
Status set_stream(cudnnContext* object, cudaStream_t stream) {
  object->stream = stream;
  return {};
}

}  // namespace

size_t cudnnGetVersion() { return 304; }
cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) { return create<cudnnStatus_t>(handle, "cudnnCreate"); }
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { return destroy<cudnnStatus_t>(handle); }
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return set_stream<cudnnStatus_t>(handle, stream);
}
cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* shape) {
  return create<cudnnStatus_t>(shape, "cudnnCreateTensorDescriptor");
}
cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t shape) { return destroy<cudnnStatus_t>(shape); }

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t shape, cudnnTensorFormat_t /*format*/,
                                         cudnnDataType_t /*type*/, int n, int c, int h, int w) {
  *shape = {static_cast<size_t>(n), static_cast<size_t>(c) * h * w};
  return std::min({n, c, h, w}) > 0 ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t cudnnSoftmaxForward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t /*algorithm*/,
                                  cudnnSoftmaxMode_t /*mode*/, const void* alpha, cudnnTensorDescriptor_t x_shape,
                                  const void* x, const void* beta, cudnnTensorDescriptor_t /*y_shape*/, void* y) {
  emulator::compute(handle->stream, {x, y}, [=, shape = *x_shape, blend = Blend(alpha, beta)] {
    for (size_t first = 0; first < shape.rows * shape.cols; first += shape.cols) {
      const float* row = floats(x) + first;
      const double top = *std::max_element(row, row + shape.cols);
      const double sum = total(shape.cols, [&](size_t c) { return std::exp(row[c] - top); });
      for (size_t c = 0; c < shape.cols; ++c) blend(y, first + c, std::exp(row[c] - top) / sum);
    }
  });
  return {};
}

curandStatus_t curandGetVersion(int* version) {
  *version = 400;
  return {};
}

curandStatus_t curandCreateGenerator(curandGenerator_t* generator, curandRngType_t /*type*/) {
  return create<curandStatus_t>(generator, "curandCreateGenerator");
}
curandStatus_t curandDestroyGenerator(curandGenerator_t generator) { return destroy<curandStatus_t>(generator); }
curandStatus_t curandSetStream(curandGenerator_t generator, cudaStream_t stream) {
  return set_stream<curandStatus_t>(generator, stream);
}

curandStatus_t curandGenerateUniform(curandGenerator_t generator, float* values, size_t count) {
  emulator::compute(generator->stream, {values}, [=] {
    std::minstd_rand engine;
    std::generate_n(values, count, [&] { return std::uniform_real_distribution<float>()(engine); });
  });
  return {};
}
