#include "kernels/cuda/cudnn_probe.h"

#include <fmt/format.h>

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

class Cudnn {
 public:
  explicit Cudnn(Context& context) : context_(context) {
    cudnnHandle_t handle = nullptr;
    RECTOOL_CHECK(context.checker(), cudnnCreate(&handle));
    handle_.reset(handle);
    RECTOOL_CHECK(context.checker(), cudnnSetStream(handle, context.stream()));
  }

  std::string describe() const {
    const size_t version = cudnnGetVersion();
    return fmt::format("{} {}.{}.{}", library_.path(), CUDNN_MAJOR, version % (CUDNN_MAJOR < 9 ? 1000 : 10'000) / 100,
                       version % 100);
  }

  void softmax(ConstMatrix x, Matrix y) {
    cudnnTensorDescriptor_t shape = nullptr;
    RECTOOL_CHECK(context_.checker(), cudnnCreateTensorDescriptor(&shape));
    const Owner<cudnnTensorDescriptor_t, cudnnStatus_t> owner(shape, cudnnDestroyTensorDescriptor);
    RECTOOL_CHECK(context_.checker(),
                  cudnnSetTensor4dDescriptor(shape, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, static_cast<int>(x.rows),
                                             static_cast<int>(x.cols), 1, 1));
    const float one = 1;
    const float zero = 0;
    RECTOOL_CHECK(context_.checker(),
                  cudnnSoftmaxForward(handle_.get(), CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_INSTANCE, &one, shape,
                                      x.data, &zero, shape, y.data));
    context_.finish();
  }

 private:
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
  Owner<cudnnHandle_t, cudnnStatus_t> handle_{nullptr, cudnnDestroy};
};

}  // namespace

void softmax_by_cudnn(Context& context, ConstMatrix x, Matrix y,
                      const std::function<void(const std::string&)>& loaded) {
  Cudnn cudnn(context);
  loaded(cudnn.describe());
  cudnn.softmax(x, y);
}

}  // namespace cuda
}  // namespace rectool

#else

void rectool::cuda::softmax_by_cudnn(Context& /*context*/, ConstMatrix /*x*/, Matrix /*y*/,
                                     const std::function<void(const std::string&)>& /*loaded*/) {
  throw MissingLibrary("this rectool was built without cuDNN\n  install its headers, and build in a new directory");
}

#endif
