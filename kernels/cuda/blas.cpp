#include "kernels/cuda/blas.h"

#include <cublas_v2.h>
#include <fmt/format.h>

#include "kernels/nvidia/shared_library.h"

namespace rectool {

template <>
struct LibraryOf<cublasStatus_t> {
  static constexpr Library kValue = Library::kCublas;
};

namespace cuda {

class Blas::Binding {
 public:
  Binding(Context& context, Precision precision)
      : context_(context),
        arithmetic_(precision == Precision::kTf32   ? CUBLAS_COMPUTE_32F_FAST_TF32
                    : precision == Precision::kBf16 ? CUBLAS_COMPUTE_32F_FAST_16BF
                                                    : CUBLAS_COMPUTE_32F) {
    cublasHandle_t handle = nullptr;
    RECTOOL_CHECK(context.checker(), cublasCreate_v2(&handle));
    handle_.reset(handle);
    RECTOOL_CHECK(context.checker(), cublasSetStream_v2(handle, context.stream()));
  }

  std::string describe() const {
    int version = 0;
    RECTOOL_CHECK(context_.checker(), cublasGetVersion_v2(handle_.get(), &version));
    return fmt::format("{} {}.{}.{}", library_.path(), version / 10'000, version / 100 % 100, version % 100);
  }

  // cuBLAS is column-major, and so sees every matrix transposed. It is asked for B'A', which is (AB)'.
  void gemm(const Gemm& op, const std::optional<BatchStrides>& batch) {
    const auto size = [](size_t count) { return static_cast<int64_t>(count); };
    const cublasOperation_t form_a = op.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N;
    const cublasOperation_t form_b = op.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
    const Matrix out = op.out.matrix;
    const float one = 1;
    const float kept = op.out.accumulate ? 1 : 0;
    context_.stream();  // an operand may just have been staged
    if (batch) {
      RECTOOL_CHECK(context_.checker(),
                    cublasGemmStridedBatchedEx_64(
                        handle_.get(), form_b, form_a, size(out.cols), size(out.rows), size(op.depth()), &one,
                        op.b.data, CUDA_R_32F, size(op.b.stride), size(batch->b), op.a.data, CUDA_R_32F,
                        size(op.a.stride), size(batch->a), &kept, out.data, CUDA_R_32F, size(out.stride),
                        size(batch->out), size(batch->count), arithmetic_, CUBLAS_GEMM_DEFAULT));
    } else {
      RECTOOL_CHECK(
          context_.checker(),
          cublasGemmEx_64(handle_.get(), form_b, form_a, size(out.cols), size(out.rows), size(op.depth()), &one,
                          op.b.data, CUDA_R_32F, size(op.b.stride), op.a.data, CUDA_R_32F, size(op.a.stride), &kept,
                          out.data, CUDA_R_32F, size(out.stride), arithmetic_, CUBLAS_GEMM_DEFAULT));
    }
    context_.checker().note_launch("cuBLAS's product");
  }

 private:
  Context& context_;
  cublasComputeType_t arithmetic_;
  SharedLibrary library_{fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR),
                         "install cuBLAS, which is in the CUDA toolkit, or add its directory to LD_LIBRARY_PATH"};
  RECTOOL_IMPORT(cublasCreate_v2);
  RECTOOL_IMPORT(cublasDestroy_v2);
  RECTOOL_IMPORT(cublasSetStream_v2);
  RECTOOL_IMPORT(cublasGetVersion_v2);
  RECTOOL_IMPORT(cublasGemmEx_64);
  RECTOOL_IMPORT(cublasGemmStridedBatchedEx_64);
  Owner<cublasHandle_t, cublasStatus_t> handle_{nullptr, cublasDestroy_v2};
};

Blas::Blas(Context& context, Precision precision) : binding_(std::make_unique<Binding>(context, precision)) {}
Blas::~Blas() = default;
std::string Blas::describe() const { return binding_->describe(); }
void Blas::gemm(const Gemm& op, const std::optional<BatchStrides>& batch) { binding_->gemm(op, batch); }

}  // namespace cuda
}  // namespace rectool
