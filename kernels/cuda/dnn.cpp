#include "kernels/cuda/dnn.h"

#include <fmt/format.h>

#include "kernels/cuda/kernels.h"
#include "kernels/nvidia/shared_library.h"

#if __has_include(<cudnn.h>)
#include <cudnn.h>

namespace rectool {

template <>
struct LibraryOf<cudnnStatus_t> {
  static constexpr Library kValue = Library::kCudnn;
};

namespace cuda {
namespace {

constexpr float kOne = 1;
constexpr float kZero = 0;

// cuDNN is given only packed tensors, and never one for both input and output: those are the cases that every version
// of it supports.
class Cudnn final : public Dnn {
 public:
  explicit Cudnn(Context& context) : context_(context) {
    cudnnHandle_t handle = nullptr;
    RECTOOL_CHECK(context.checker(), cudnnCreate(&handle));
    handle_.reset(handle);
    RECTOOL_CHECK(context.checker(), cudnnSetStream(handle, context.stream()));
    for (Descriptor* descriptor : {&batch_, &row_}) {
      cudnnTensorDescriptor_t made = nullptr;
      RECTOOL_CHECK(context.checker(), cudnnCreateTensorDescriptor(&made));
      descriptor->reset(made);
    }
  }

  std::string describe() const override {
    const size_t version = cudnnGetVersion();
    return fmt::format("{} {}.{}.{}", library_.path(), CUDNN_MAJOR, version % (CUDNN_MAJOR < 9 ? 1000 : 10'000) / 100,
                       version % 100);
  }

  void softmax(ConstMatrix x, Matrix y) override {
    const float* in = pack(x);
    compute(assign(y), [&](float* out) {
      RECTOOL_CHECK(context_.checker(),
                    cudnnSoftmaxForward(handle_.get(), CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_INSTANCE, &kOne,
                                        batch_.get(), in, &kZero, batch_.get(), out));
    });
  }

  void softmax_backward(ConstMatrix y, ConstMatrix dy, Target dx) override {
    const float* values = pack(y);
    const float* slopes = pack(dy);
    compute(dx, [&](float* out) {
      RECTOOL_CHECK(context_.checker(),
                    cudnnSoftmaxBackward(handle_.get(), CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_INSTANCE, &kOne,
                                         batch_.get(), values, batch_.get(), slopes, &kZero, batch_.get(), out));
    });
  }

  void normalize(const Normalization& norm, ConstMatrix x, Matrix y) override {
    const float* in = pack(x);
    const Normalization aligned{pack_row(norm.mean, x.cols), pack_row(norm.variance, x.cols),
                                pack_row(norm.gain, x.cols), pack_row(norm.shift, x.cols)};
    compute(assign(y), [&](float* out) {
      RECTOOL_CHECK(context_.checker(), cudnnBatchNormalizationForwardInference(
                                            handle_.get(), CUDNN_BATCHNORM_PER_ACTIVATION, &kOne, &kZero, batch_.get(),
                                            in, batch_.get(), out, row_.get(), aligned.gain, aligned.shift,
                                            aligned.mean, aligned.variance, Normalization::kEpsilon));
    });
  }

  // cuDNN takes the moments again.
  void normalize_backward(const Normalization& norm, ConstMatrix x, ConstMatrix dy, Target dx, float* d_gain,
                          float* d_shift) override {
    if (x.rows == 1) {  // it is its own mean, so only the shift has a say
      multiply(context_, {.a = dy, .out = assign(packed(d_shift, 1, x.cols))});
      fill_zeros(context_, packed(d_gain, 1, x.cols));
      if (!dx.accumulate) fill_zeros(context_, dx.matrix);
      return;
    }
    const float* in = pack(x);
    const float* slopes = pack(dy);
    const float* gain = pack_row(norm.gain, x.cols);
    const Matrix gains = context_.temporary_matrix(1, x.cols);
    const Matrix shifts = context_.temporary_matrix(1, x.cols);
    compute(dx, [&](float* out) {
      RECTOOL_CHECK(context_.checker(), cudnnBatchNormalizationBackward(
                                            handle_.get(), CUDNN_BATCHNORM_PER_ACTIVATION, &kOne, &kZero, &kOne, &kZero,
                                            batch_.get(), in, batch_.get(), slopes, batch_.get(), out, row_.get(), gain,
                                            gains.data, shifts.data, Normalization::kEpsilon, nullptr, nullptr));
    });
    multiply(context_, {.a = gains, .out = assign(packed(d_gain, 1, x.cols))});
    multiply(context_, {.a = shifts, .out = assign(packed(d_shift, 1, x.cols))});
  }

 private:
  using Descriptor = Owner<cudnnTensorDescriptor_t, cudnnStatus_t>;

  const float* pack(ConstMatrix x) {
    if (x.is_packed() && reinterpret_cast<uintptr_t>(x.data) % 16 == 0) return x.data;
    const Matrix copy = context_.temporary_matrix(x.rows, x.cols);
    multiply(context_, {.a = x, .out = assign(copy)});
    return copy.data;
  }
  const float* pack_row(const float* values, size_t count) { return pack(packed(values, 1, count)); }

  template <class Call>
  void compute(Target out, const Call& call) {
    const Matrix result = context_.temporary_matrix(out.matrix.rows, out.matrix.cols);
    for (const auto& [descriptor, rows] : {std::pair(batch_.get(), result.rows), std::pair(row_.get(), size_t{1})}) {
      RECTOOL_CHECK(context_.checker(),
                    cudnnSetTensor4dDescriptor(descriptor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, static_cast<int>(rows),
                                               static_cast<int>(result.cols), 1, 1));
    }
    context_.stream();  // an operand may just have been staged
    call(result.data);
    context_.checker().note_launch("cuDNN's");
    multiply(context_, {.a = result, .out = out});
  }

  Context& context_;
  SharedLibrary library_{fmt::format("libcudnn.so.{}", CUDNN_MAJOR),
                         "install cuDNN, or add its directory to LD_LIBRARY_PATH"};
  RECTOOL_IMPORT(cudnnCreate);
  RECTOOL_IMPORT(cudnnDestroy);
  RECTOOL_IMPORT(cudnnSetStream);
  RECTOOL_IMPORT(cudnnGetVersion);
  RECTOOL_IMPORT(cudnnCreateTensorDescriptor);
  RECTOOL_IMPORT(cudnnDestroyTensorDescriptor);
  RECTOOL_IMPORT(cudnnSetTensor4dDescriptor);
  RECTOOL_IMPORT(cudnnSoftmaxForward);
  RECTOOL_IMPORT(cudnnSoftmaxBackward);
  RECTOOL_IMPORT(cudnnBatchNormalizationForwardInference);
  RECTOOL_IMPORT(cudnnBatchNormalizationBackward);
  Owner<cudnnHandle_t, cudnnStatus_t> handle_{nullptr, cudnnDestroy};
  Descriptor batch_{nullptr, cudnnDestroyTensorDescriptor};
  Descriptor row_{nullptr, cudnnDestroyTensorDescriptor};
};

}  // namespace

std::unique_ptr<Dnn> open_dnn(Context& context) { return std::make_unique<Cudnn>(context); }

}  // namespace cuda
}  // namespace rectool

#else

std::unique_ptr<rectool::cuda::Dnn> rectool::cuda::open_dnn(Context& /*context*/) {
  throw MissingLibrary("this rectool was built without cuDNN\n  install its headers, and build in a new directory");
}

#endif
