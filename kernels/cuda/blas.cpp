#include "kernels/cuda/blas.h"

#include <cublasLt.h>
#include <fmt/format.h>

#include "kernels/cuda/operands.h"
#include "kernels/nvidia/shared_library.h"

namespace rectool {

template <>
struct LibraryOf<cublasStatus_t> {
  static constexpr Library kValue = Library::kCublas;
};

namespace cuda {
namespace {

// What NVIDIA recommends for Hopper, which needs the most.
constexpr size_t kWorkspaceBytes = size_t{32} << 20;

cublasLtEpilogue_t epilogue_of(const Gemm& op) {
  const bool relu = op.relu && op.may_clear_nan;
  if (op.bias != nullptr) return relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
  return relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT;
}

}  // namespace

class Blas::Binding {
 public:
  Binding(Context& context, Precision precision)
      : context_(context),
        arithmetic_(precision == Precision::kTf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F),
        factors_(precision == Precision::kBf16 ? Storage::kBf16 : Storage::kFloat),
        workspace_(context.allocate(kWorkspaceBytes)) {
    cublasLtHandle_t handle = nullptr;
    RECTOOL_CHECK(context.checker(), cublasLtCreate(&handle));
    handle_.reset(handle);
    cublasLtMatmulPreference_t preference = nullptr;
    RECTOOL_CHECK(context.checker(), cublasLtMatmulPreferenceCreate(&preference));
    preference_.reset(preference);
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{kWorkspaceBytes});
    for (const auto operand : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                               CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      prefer(operand, uint32_t{16});
  }

  std::string describe() const {
    const size_t version = cublasLtGetVersion();
    return fmt::format("{} {}.{}.{}", library_.path(), version / 10'000, version / 100 % 100, version % 100);
  }

  // What is not aligned, or not in the precision's format, goes through a copy. That is usually a parameter or its
  // gradient, which starts where the one before it ended, and is small beside the batch.
  void gemm(const Gemm& op) {
    const Operand a = prepare(Operand::of(op.a, op.a_storage), factors_);
    const Operand b = prepare(Operand::of(op.b, op.b_storage), factors_);
    const Operand out = Operand::of(op.out.matrix, op.out_storage);
    const Operand bias = op.bias != nullptr ? prepare_bias(op.bias, out) : Operand();
    const Operand result = out.is_aligned() ? out : temporary_operand(context_, out.rows, out.cols, out.storage);
    if (!out.is_aligned() && op.out.accumulate) convert(context_, out, result);
    multiply(op, a, b, bias, result);
    const bool relu_is_left = op.relu && !op.may_clear_nan;
    if (!out.is_aligned() || relu_is_left) convert(context_, result, out, relu_is_left);
  }

 private:
  using Layout = Owner<cublasLtMatrixLayout_t, cublasStatus_t>;
  using Description = Owner<cublasLtMatmulDesc_t, cublasStatus_t>;

  template <class T>
  void prefer(cublasLtMatmulPreferenceAttributes_t attribute, T value) {
    RECTOOL_CHECK(context_.checker(),
                  cublasLtMatmulPreferenceSetAttribute(preference_.get(), attribute, &value, sizeof value));
  }

  Operand prepare(const Operand& x, Storage storage) {
    if (x.is_aligned() && x.storage == storage) return x;
    const Operand copy = temporary_operand(context_, x.rows, x.cols, storage);
    convert(context_, x, copy);
    return copy;
  }

  // cuBLASLt wants the bias in the result's format.
  Operand prepare_bias(const float* bias, const Operand& out) {
    return prepare(Operand::of({bias, 1, out.cols, round_up(out.cols, 4)}), out.storage);
  }

  // cuBLAS is column-major, and so sees every matrix transposed. It is asked for B'A', which is (AB)'.
  Layout layout_of(const Operand& x) {
    cublasLtMatrixLayout_t layout = nullptr;
    RECTOOL_CHECK(context_.checker(),
                  cublasLtMatrixLayoutCreate(&layout, x.storage == Storage::kBf16 ? CUDA_R_16BF : CUDA_R_32F, x.cols,
                                             x.rows, static_cast<int64_t>(x.stride)));
    return {layout, cublasLtMatrixLayoutDestroy};
  }

  Description description_of(const Gemm& op, const Operand& bias) {
    cublasLtMatmulDesc_t made = nullptr;
    RECTOOL_CHECK(context_.checker(), cublasLtMatmulDescCreate(&made, arithmetic_, CUDA_R_32F));
    Description description(made, cublasLtMatmulDescDestroy);
    const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
      RECTOOL_CHECK(context_.checker(), cublasLtMatmulDescSetAttribute(made, attribute, &value, sizeof value));
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, op.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, op.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue_of(op));
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.data);
    return description;
  }

  // The algorithm is the library's first choice, and not the winner of a race, so that a run repeats.
  void multiply(const Gemm& op, const Operand& a, const Operand& b, const Operand& bias, const Operand& out) {
    const Description description = description_of(op, bias);
    const Layout a_layout = layout_of(a);
    const Layout b_layout = layout_of(b);
    const Layout out_layout = layout_of(out);
    cublasLtMatmulHeuristicResult_t choice{};
    int choices = 0;
    RECTOOL_CHECK(context_.checker(), cublasLtMatmulAlgoGetHeuristic(handle_.get(), description.get(), b_layout.get(),
                                                                     a_layout.get(), out_layout.get(), out_layout.get(),
                                                                     preference_.get(), 1, &choice, &choices));
    if (choices == 0) {
      throw GpuError(
          fmt::format("cuBLAS has no kernel for a product of {} x {} x {} on this GPU\n  set train.precision to fp32",
                      out.rows, out.cols, op.depth()));
    }
    const float one = 1;
    const float kept = op.out.accumulate ? 1 : 0;
    context_.queue({"product", {out.rows, out.cols, op.depth()}}, [&](cudaStream_t stream) {
      RECTOOL_CHECK(context_.checker(),
                    cublasLtMatmul(handle_.get(), description.get(), &one, b.data, b_layout.get(), a.data,
                                   a_layout.get(), &kept, out.data, out_layout.get(), out.data, out_layout.get(),
                                   &choice.algo, workspace_.get(), kWorkspaceBytes, stream));
    });
  }

  Context& context_;
  cublasComputeType_t arithmetic_;
  Storage factors_;
  Memory workspace_;
  SharedLibrary library_{fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR),
                         "install cuBLAS, which is in the CUDA toolkit, or add its directory to LD_LIBRARY_PATH"};
  RECTOOL_IMPORT(cublasLtCreate);
  RECTOOL_IMPORT(cublasLtDestroy);
  RECTOOL_IMPORT(cublasLtGetVersion);
  RECTOOL_IMPORT(cublasLtMatmulPreferenceCreate);
  RECTOOL_IMPORT(cublasLtMatmulPreferenceDestroy);
  RECTOOL_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  RECTOOL_IMPORT(cublasLtMatrixLayoutCreate);
  RECTOOL_IMPORT(cublasLtMatrixLayoutDestroy);
  RECTOOL_IMPORT(cublasLtMatmulDescCreate);
  RECTOOL_IMPORT(cublasLtMatmulDescDestroy);
  RECTOOL_IMPORT(cublasLtMatmulDescSetAttribute);
  RECTOOL_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  RECTOOL_IMPORT(cublasLtMatmul);
  Owner<cublasLtHandle_t, cublasStatus_t> handle_{nullptr, cublasLtDestroy};
  Owner<cublasLtMatmulPreference_t, cublasStatus_t> preference_{nullptr, cublasLtMatmulPreferenceDestroy};
};

Blas::Blas(Context& context, Precision precision) : binding_(std::make_unique<Binding>(context, precision)) {}
Blas::~Blas() = default;
std::string Blas::describe() const { return binding_->describe(); }
void Blas::gemm(const Gemm& op) { binding_->gemm(op); }

}  // namespace cuda
}  // namespace rectool
