// The real work that `diagnose-cuda` tries, through the code that training uses.
#include <curand.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/cuda/blas.h"
#include "kernels/cuda/communicator.h"
#include "kernels/cuda/cudnn_probe.h"
#include "kernels/cuda/kernels.h"
#include "kernels/nvidia/shared_library.h"

namespace rectool {

template <>
struct LibraryOf<curandStatus_t> {
  static constexpr Library kValue = Library::kCurand;
};

namespace cuda {
namespace {

constexpr double kNoDeadline = 1e6;  // whoever runs the probe has one

class Curand {
 public:
  explicit Curand(Context& context) : context_(context) {}

  std::string describe() const {
    int version = 0;
    RECTOOL_CHECK(context_.checker(), curandGetVersion(&version));
    return fmt::format("{} {}.{}.{}", library_.path(), version / 1000, version / 100 % 10, version % 100);
  }

  std::vector<float> draw_uniform(size_t count) const {
    curandGenerator_t generator = nullptr;
    RECTOOL_CHECK(context_.checker(), curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10));
    const Owner<curandGenerator_t, curandStatus_t> owner(generator, curandDestroyGenerator);
    auto* values = context_.temporary<float>(count);
    RECTOOL_CHECK(context_.checker(), curandSetStream(generator, context_.stream()));
    RECTOOL_CHECK(context_.checker(), curandGenerateUniform(generator, values, count));
    return context_.fetch(values, count);
  }

 private:
  Context& context_;
  SharedLibrary library_{fmt::format("libcurand.so.{}", CURAND_VER_MAJOR),
                         "install cuRAND, which is in the CUDA toolkit, or add its directory to LD_LIBRARY_PATH"};
  RECTOOL_IMPORT(curandGetVersion);
  RECTOOL_IMPORT(curandCreateGenerator);
  RECTOOL_IMPORT(curandDestroyGenerator);
  RECTOOL_IMPORT(curandSetStream);
  RECTOOL_IMPORT(curandGenerateUniform);
};

// Each trial is on the matrix [1 2; 3 4].
class Trial {
 public:
  Trial(size_t device, std::function<void(const std::string&)> doing) : doing_(std::move(doing)), context_(device) {
    const std::array<float, 4> values{1, 2, 3, 4};
    context_.copy(x_.data, values.data(), sizeof values, cudaMemcpyHostToDevice);
  }

  std::string kernel() {
    start("a kernel",
          fmt::format("the CUDA {}.{} runtime, linked in", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10));
    multiply(context_, {x_, x_, assign(y_)});
    return expect(y_, {1, 4, 9, 16});
  }

  std::string cublas() {
    Blas blas(context_, Precision::kFloat32);
    start("a product", blas.describe());
    blas.gemm({x_, x_, assign(y_)});
    return expect(y_, {7, 10, 15, 22});
  }

  std::string cudnn() {
    softmax_by_cudnn(context_, x_, y_, [&](const std::string& library) { start("a softmax", library); });
    const float low = 1 / (1 + std::exp(1.0F));
    return expect(y_, {low, 1 - low, low, 1 - low});
  }

  std::string curand() {
    constexpr size_t kDraws = 1 << 16;
    const Curand curand(context_);
    start("a uniform draw", curand.describe());
    const std::vector<float> draws = curand.draw_uniform(kDraws);
    const double mean = std::accumulate(draws.begin(), draws.end(), 0.0) / kDraws;
    const double squares = std::inner_product(draws.begin(), draws.end(), draws.begin(), 0.0) / kDraws;
    return compare({static_cast<float>(mean), static_cast<float>(squares)}, {1.0F / 2, 1.0F / 3}, 0.01F);
  }

  std::string nccl() {
    start("an all-reduce of one rank", describe_nccl(context_));
    join_communicator(context_, new_communicator_id(context_), 0, 1, kNoDeadline, kNoDeadline)->sum(x_.data, 4);
    return expect(x_, {1, 2, 3, 4});
  }

 private:
  void start(std::string_view work, const std::string& library) {
    work_ = fmt::format("{} by {}", work, library);
    doing_("in " + work_);
  }

  std::string expect(ConstMatrix result, const std::vector<float>& expected) {
    return compare(context_.fetch(result.data, expected.size()), expected, 1e-5F);
  }

  std::string compare(const std::vector<float>& found, const std::vector<float>& expected, float tolerance) const {
    if (std::ranges::equal(found, expected, [&](float a, float b) { return std::abs(a - b) <= tolerance; }))
      return work_ + " was right";
    throw GpuError(
        fmt::format("{} gave {} and not {}\n  reinstall that library; if it happens again, the GPU is faulty", work_,
                    fmt::join(found, " "), fmt::join(expected, " ")));
  }

  std::function<void(const std::string&)> doing_;
  std::string work_;
  Context context_;
  Matrix x_ = context_.temporary_matrix(2, 2);
  Matrix y_ = context_.temporary_matrix(2, 2);
};

}  // namespace
}  // namespace cuda

std::string try_library(Library library, size_t device, const std::function<void(const std::string&)>& doing) {
  doing("starting the CUDA runtime");
  cuda::Trial trial(device, doing);
  doing(fmt::format("starting {}", name_of(library).title));
  switch (library) {
    case Library::kCublas: return trial.cublas();
    case Library::kCudnn: return trial.cudnn();
    case Library::kCurand: return trial.curand();
    case Library::kNccl: return trial.nccl();
    case Library::kRuntime:
    case Library::kDriver: break;
  }
  return trial.kernel();
}

}  // namespace rectool
