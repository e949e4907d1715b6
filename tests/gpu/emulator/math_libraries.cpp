// cuBLAS, cuDNN and cuRAND, each call as its manual defines it.
#include <cublas_v2.h>
#include <cudnn.h>
#include <curand.h>

#include <algorithm>
#include <bit>
#include <random>

#include "tests/gpu/emulator/emulator.h"

struct cublasContext {
  cudaStream_t stream = nullptr;
};
struct cudnnContext : cublasContext {};
struct curandGenerator_st : cublasContext {};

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

template <class Status, class Object>
Status create(Object** object, const char* function) {
  const int status = emulator::fault(function);
  if (status == 0) *object = new Object;
  return static_cast<Status>(status);
}

template <class Status, class Object>
Status destroy(Object* object) {
  delete object;
  return {};
}

template <class Status>
Status set_stream(cublasContext* object, cudaStream_t stream) {
  object->stream = stream;
  return {};
}

}  // namespace

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) { return create<cublasStatus_t>(handle, "cublasCreate"); }
cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) { return destroy<cublasStatus_t>(handle); }
cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  return set_stream<cublasStatus_t>(handle, stream);
}

cublasStatus_t cublasGetVersion_v2(cublasHandle_t /*handle*/, int* version) {
  *version = 102;
  return {};
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t form_a, cublasOperation_t form_b, int64_t m,
                               int64_t n, int64_t k, const void* alpha, const void* a, cudaDataType type_a, int64_t lda,
                               const void* b, cudaDataType type_b, int64_t ldb, const void* beta, void* c,
                               cudaDataType type_c, int64_t ldc, cublasComputeType_t arithmetic,
                               cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx_64(handle, form_a, form_b, m, n, k, alpha, a, type_a, lda, 0, b, type_b, ldb, 0,
                                       beta, c, type_c, ldc, 0, 1, arithmetic, algorithm);
}

// Column-major. Tensor cores are imitated by dropping the bits that their formats lack.
cublasStatus_t cublasGemmStridedBatchedEx_64(cublasHandle_t handle, cublasOperation_t form_a, cublasOperation_t form_b,
                                             int64_t m, int64_t n, int64_t k, const void* alpha, const void* a,
                                             cudaDataType /*type_a*/, int64_t lda, long long stride_a, const void* b,
                                             cudaDataType /*type_b*/, int64_t ldb, long long stride_b, const void* beta,
                                             void* c, cudaDataType /*type_c*/, int64_t ldc, long long stride_c,
                                             int64_t count, cublasComputeType_t arithmetic,
                                             cublasGemmAlgo_t /*algorithm*/) {
  if (emulator::has_crashed()) return CUBLAS_STATUS_EXECUTION_FAILED;
  const bool plain_a = form_a == CUBLAS_OP_N;
  const bool plain_b = form_b == CUBLAS_OP_N;
  if (lda < std::max<int64_t>(1, plain_a ? m : k) || ldb < std::max<int64_t>(1, plain_b ? k : n) || ldc < m)
    return CUBLAS_STATUS_INVALID_VALUE;
  const uint32_t kept = ~0U << (arithmetic == CUBLAS_COMPUTE_32F             ? 0
                                : arithmetic == CUBLAS_COMPUTE_32F_FAST_TF32 ? 13
                                                                             : 16);
  const int error = emulator::setting("PRODUCT_ERROR", 0);
  emulator::compute(handle->stream, {a, b, c}, [=, blend = Blend(alpha, beta)] {
    const auto at = [&](const void* array, int64_t index) {
      return double{std::bit_cast<float>(static_cast<const uint32_t*>(array)[index] & kept)};
    };
    for (int64_t cell = 0; cell < count * m * n; ++cell) {
      const int64_t matrix = cell / (m * n);
      const int64_t i = cell % m;
      const int64_t j = cell / m % n;
      double sum = error;
      for (int64_t l = 0; l < k; ++l) {
        sum += at(a, matrix * stride_a + (plain_a ? i + l * lda : l + i * lda)) *
               at(b, matrix * stride_b + (plain_b ? l + j * ldb : j + l * ldb));
      }
      blend(c, matrix * stride_c + i + j * ldc, sum);
    }
  });
  return {};
}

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

cudnnStatus_t cudnnSoftmaxBackward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t /*algorithm*/,
                                   cudnnSoftmaxMode_t /*mode*/, const void* alpha, cudnnTensorDescriptor_t y_shape,
                                   const void* y, cudnnTensorDescriptor_t /*dy_shape*/, const void* dy,
                                   const void* beta, cudnnTensorDescriptor_t /*dx_shape*/, void* dx) {
  emulator::compute(handle->stream, {y, dy, dx}, [=, shape = *y_shape, blend = Blend(alpha, beta)] {
    for (size_t first = 0; first < shape.rows * shape.cols; first += shape.cols) {
      const double mean = total(shape.cols, [&](size_t c) { return floats(y)[first + c] * floats(dy)[first + c]; });
      for (size_t at = first; at < first + shape.cols; ++at) blend(dx, at, floats(y)[at] * (floats(dy)[at] - mean));
    }
  });
  return {};
}

cudnnStatus_t cudnnBatchNormalizationForwardInference(cudnnHandle_t handle, cudnnBatchNormMode_t /*mode*/,
                                                      const void* alpha, const void* beta,
                                                      cudnnTensorDescriptor_t x_shape, const void* x,
                                                      cudnnTensorDescriptor_t /*y_shape*/, void* y,
                                                      cudnnTensorDescriptor_t row_shape, const void* gain,
                                                      const void* shift, const void* mean, const void* variance,
                                                      double epsilon) {
  if (row_shape->rows != 1 || row_shape->cols != x_shape->cols) return CUDNN_STATUS_BAD_PARAM;
  emulator::compute(
      handle->stream, {x, y, gain, shift, mean, variance}, [=, shape = *x_shape, blend = Blend(alpha, beta)] {
        for (size_t at = 0; at < shape.rows * shape.cols; ++at) {
          const size_t c = at % shape.cols;
          blend(y, at,
                floats(gain)[c] * (floats(x)[at] - floats(mean)[c]) / std::sqrt(floats(variance)[c] + epsilon) +
                    floats(shift)[c]);
        }
      });
  return {};
}

cudnnStatus_t cudnnBatchNormalizationBackward(cudnnHandle_t handle, cudnnBatchNormMode_t /*mode*/, const void* alpha,
                                              const void* beta, const void* row_alpha, const void* row_beta,
                                              cudnnTensorDescriptor_t x_shape, const void* x,
                                              cudnnTensorDescriptor_t /*dy_shape*/, const void* dy,
                                              cudnnTensorDescriptor_t /*dx_shape*/, void* dx,
                                              cudnnTensorDescriptor_t /*row_shape*/, const void* gain, void* d_gain,
                                              void* d_shift, double epsilon, const void* saved_mean,
                                              const void* saved_inverse_deviation) {
  if (saved_mean != nullptr || saved_inverse_deviation != nullptr || x_shape->rows < 2) return CUDNN_STATUS_BAD_PARAM;
  emulator::compute(
      handle->stream, {x, dy, dx, gain, d_gain, d_shift},
      [=, shape = *x_shape, blend = Blend(alpha, beta), blend_row = Blend(row_alpha, row_beta)] {
        const auto rows = static_cast<double>(shape.rows);
        for (size_t c = 0; c < shape.cols; ++c) {
          const auto at = [&](const void* array, size_t r) { return double{floats(array)[r * shape.cols + c]}; };
          const double mean = total(shape.rows, [&](size_t r) { return at(x, r); }) / rows;
          const double deviation =
              std::sqrt(total(shape.rows, [&](size_t r) { return std::pow(at(x, r) - mean, 2); }) / rows + epsilon);
          const auto standard = [&](size_t r) { return (at(x, r) - mean) / deviation; };
          const double gains = total(shape.rows, [&](size_t r) { return at(dy, r) * standard(r); });
          const double shifts = total(shape.rows, [&](size_t r) { return at(dy, r); });
          blend_row(d_gain, c, gains);
          blend_row(d_shift, c, shifts);
          for (size_t r = 0; r < shape.rows; ++r) {
            blend(dx, r * shape.cols + c,
                  floats(gain)[c] / deviation * (at(dy, r) - (shifts + standard(r) * gains) / rows));
          }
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
