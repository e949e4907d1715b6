// What a build without nvcc has in place of cuda/.
#include "kernels/gpu.h"

namespace rectool {
namespace {

[[noreturn]] void refuse() { throw GpuError("this rectool was built without CUDA"); }

}  // namespace

std::optional<CudaBuild> cuda_build() { return std::nullopt; }

std::string try_library(Library /*library*/, size_t /*device*/,
                        const std::function<void(const std::string&)>& /*doing*/) {
  refuse();
}

std::unique_ptr<GpuBackend> open_gpu(size_t /*device*/, Precision /*precision*/, ThreadPool& /*pool*/) { refuse(); }

}  // namespace rectool
