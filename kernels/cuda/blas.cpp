#include "kernels/cuda/blas.h"

#include <cublasLt.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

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

struct Size {
  size_t rows;
  size_t cols;
};

bool can_serve(const Operand& x, Size size, Storage storage) {
  return x.is_aligned() && x.storage == storage && x.rows == size.rows && x.cols == size.cols;
}

// Gives the product's rows, columns and depth. cuBLAS has its fast kernels only for operands whose width is a multiple
// of 16 bytes, whatever their stride. A narrow product is bound by memory, and would only lose by a padded copy.
std::array<size_t, 3> padded_shape(const Gemm& op, size_t unit) {
  constexpr size_t kNarrowestPadded = 128;
  const Matrix out = op.out.matrix;
  if (std::min({out.rows, out.cols, op.depth()}) < kNarrowestPadded) return {out.rows, out.cols, op.depth()};
  return {round_up(out.rows, op.transpose_a ? unit : 1), round_up(out.cols, unit),
          round_up(op.depth(), !op.transpose_a || op.transpose_b ? unit : 1)};
}

}  // namespace

class Blas::Binding {
 public:
  Binding(Context& context, Precision precision)
      : context_(context),
        arithmetic_(precision == Precision::kTf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F),
        factors_(precision == Precision::kBf16 ? Storage::kBf16 : Storage::kFloat),
        size_unit_(precision == Precision::kFloat32 ? 1 : 16 / Operand::bytes_of(factors_)),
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

  // What is not aligned, not in the precision's format, or not as large as the padded product, goes through a copy.
  // That is usually a parameter or its gradient, which starts where the one before it ended, and is small beside the
  // batch.
  void gemm(const Gemm& op) {
    const auto [rows, cols, depth] = padded_shape(op, size_unit_);
    const Operand a =
        prepare(Operand::of(op.a, op.a_storage), op.transpose_a ? Size{depth, rows} : Size{rows, depth}, factors_);
    const Operand b =
        prepare(Operand::of(op.b, op.b_storage), op.transpose_b ? Size{cols, depth} : Size{depth, cols}, factors_);
    const Operand out = Operand::of(op.out.matrix, op.out_storage);
    // cuBLASLt wants the bias in the result's format.
    const Operand bias =
        op.bias != nullptr ? prepare(Operand::of({op.bias, 1, out.cols, round_up(out.cols, 4)}), {1, cols}, out.storage)
                           : Operand();
    const bool in_place = can_serve(out, {rows, cols}, out.storage);
    const Operand result = in_place ? out : temporary_operand(context_, rows, cols, out.storage);
    if (!in_place && op.out.accumulate) convert(context_, out, result);
    multiply(op, a, b, bias, result);
    const bool relu_is_left = op.relu && !op.may_clear_nan;
    if (!in_place || relu_is_left) convert(context_, result, out, relu_is_left);
  }

 private:
  using Layout = Owner<cublasLtMatrixLayout_t, cublasStatus_t>;
  using Description = Owner<cublasLtMatmulDesc_t, cublasStatus_t>;

  template <class T>
  void prefer(cublasLtMatmulPreferenceAttributes_t attribute, T value) {
    RECTOOL_CHECK(context_.checker(),
                  cublasLtMatmulPreferenceSetAttribute(preference_.get(), attribute, &value, sizeof value));
  }

  Operand prepare(const Operand& x, Size size, Storage storage) {
    if (can_serve(x, size, storage)) return x;
    const Operand copy = temporary_operand(context_, size.rows, size.cols, storage);
    convert(context_, x, copy);
    return copy;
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
    context_.queue({"product", {op.out.matrix.rows, op.out.matrix.cols, op.depth()}}, [&](cudaStream_t stream) {
      RECTOOL_CHECK(context_.checker(),
                    cublasLtMatmul(handle_.get(), description.get(), &one, b.data, b_layout.get(), a.data,
                                   a_layout.get(), &kept, out.data, out_layout.get(), out.data, out_layout.get(),
                                   &choice.algo, workspace_.get(), kWorkspaceBytes, stream));
    });
  }

  Context& context_;
  cublasComputeType_t arithmetic_;
  Storage factors_;
  size_t size_unit_;  // of the widths that tensor cores want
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
