// cuBLASLt, as its manual defines it, and no kinder: it relies on the alignment that it was promised, and its ReLU
// turns NaN into 0.
#include <cublasLt.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "kernels/bf16.h"
#include "tests/gpu/emulator/emulator.h"

struct cublasLtContext {};

struct cublasLtPreference {
  uint32_t alignments[4] = {256, 256, 256, 256};
  uint64_t workspace_bytes = 0;
};

// Column-major.
struct cublasLtLayout {
  cudaDataType type = CUDA_R_32F;
  size_t rows = 0;
  size_t cols = 0;
  size_t stride = 0;

  float read(const void* array, size_t row, size_t col) const {
    const size_t at = row + col * stride;
    return type == CUDA_R_32F ? static_cast<const float*>(array)[at]
                              : static_cast<float>(static_cast<const rectool::Bf16*>(array)[at]);
  }
  void write(void* array, size_t row, size_t col, float value) const {
    if (type == CUDA_R_32F) {
      static_cast<float*>(array)[row + col * stride] = value;
    } else {
      static_cast<rectool::Bf16*>(array)[row + col * stride] = rectool::Bf16(value);
    }
  }
};

struct cublasLtDescription {
  cublasComputeType_t arithmetic = CUBLAS_COMPUTE_32F;
  cublasOperation_t form_a = CUBLAS_OP_N;
  cublasOperation_t form_b = CUBLAS_OP_N;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

namespace {

template <class T>
cublasStatus_t set(T& attribute, const void* value, size_t bytes) {
  if (bytes != sizeof attribute) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(static_cast<void*>(&attribute), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

// One factor, as packed vectors along the product's depth. Tensor cores are imitated by dropping the bits that TF32
// lacks.
std::vector<float> vectors_of(const void* array, const cublasLtLayout& layout, bool by_row,
                              cublasComputeType_t arithmetic) {
  const uint32_t kept = ~0U << (arithmetic == CUBLAS_COMPUTE_32F_FAST_TF32 ? 13 : 0);
  std::vector<float> values(layout.rows * layout.cols);
  for (size_t col = 0; col < layout.cols; ++col) {
    for (size_t row = 0; row < layout.rows; ++row) {
      values[by_row ? row * layout.cols + col : col * layout.rows + row] =
          std::bit_cast<float>(std::bit_cast<uint32_t>(layout.read(array, row, col)) & kept);
    }
  }
  return values;
}

}  // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return emulator::create<cublasStatus_t>(handle, "cublasLtCreate");
}
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return emulator::destroy<cublasStatus_t>(handle); }
size_t cublasLtGetVersion() { return 102; }

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  *preference = new cublasLtPreference;
  return {};
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return emulator::destroy<cublasStatus_t>(preference);
}
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void* value,
                                                    size_t bytes) {
  return attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES ? set(preference->workspace_bytes, value, bytes)
                                                               : set(preference->alignments[attribute], value, bytes);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t cols, int64_t stride) {
  if (rows == 0 || cols == 0 || static_cast<uint64_t>(stride) < rows) return CUBLAS_STATUS_INVALID_VALUE;
  *layout = new cublasLtLayout{type, rows, cols, static_cast<size_t>(stride)};
  return {};
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return emulator::destroy<cublasStatus_t>(layout);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* description, cublasComputeType_t arithmetic,
                                        cudaDataType /*scale_type*/) {
  *description = new cublasLtDescription{arithmetic};
  return {};
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t description) {
  return emulator::destroy<cublasStatus_t>(description);
}
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t description,
                                              cublasLtMatmulDescAttributes_t attribute, const void* value,
                                              size_t bytes) {
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSA) return set(description->form_a, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSB) return set(description->form_b, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE) return set(description->epilogue, value, bytes);
  return set(description->bias, value, bytes);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t description,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int /*wanted*/,
                                              cublasLtMatmulHeuristicResult_t* results, int* found) {
  const bool plain_a = description->form_a == CUBLAS_OP_N;
  const bool plain_b = description->form_b == CUBLAS_OP_N;
  if ((plain_a ? a->rows : a->cols) != d->rows || (plain_b ? b->cols : b->rows) != d->cols ||
      (plain_a ? a->cols : a->rows) != (plain_b ? b->rows : b->cols))
    return CUBLAS_STATUS_INVALID_VALUE;
  *found = a->type == b->type && (d->type == a->type || d->type == CUDA_R_32F) ? 1 : 0;
  results->algo = {std::ranges::max(preference->alignments)};
  return {};
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t description, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t /*c_layout*/, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t /*workspace_bytes*/,
                              cudaStream_t stream) {
  if (emulator::has_crashed()) return CUBLAS_STATUS_EXECUTION_FAILED;
  const bool has_bias = (description->epilogue & CUBLASLT_EPILOGUE_BIAS) != 0;
  const void* const bias = has_bias ? description->bias : d;
  for (const void* array : {a, b, c, bias}) {
    if (reinterpret_cast<uintptr_t>(array) % algorithm->alignment != 0) return CUBLAS_STATUS_INVALID_VALUE;
  }
  const int error = emulator::setting("PRODUCT_ERROR", 0);
  emulator::compute(
      stream, {a, b, c, d, bias, workspace},
      [=, op = *description, left = *a_layout, right = *b_layout, out = *d_layout,
       scale = *static_cast<const float*>(alpha), kept = *static_cast<const float*>(beta)] {
        const std::vector<float> rows = vectors_of(a, left, op.form_a == CUBLAS_OP_N, op.arithmetic);
        const std::vector<float> cols = vectors_of(b, right, op.form_b != CUBLAS_OP_N, op.arithmetic);
        const size_t depth = rows.size() / out.rows;
        for (size_t col = 0; col < out.cols; ++col) {
          for (size_t row = 0; row < out.rows; ++row) {
            double sum = error;
            for (size_t i = 0; i < depth; ++i) sum += double{rows[row * depth + i]} * cols[col * depth + i];
            sum =
                scale * sum + (kept == 0 ? 0 : kept * out.read(c, row, col)) + (has_bias ? out.read(bias, row, 0) : 0);
            out.write(d, row, col,
                      static_cast<float>((op.epilogue & CUBLASLT_EPILOGUE_RELU) != 0 ? std::fmax(sum, 0) : sum));
          }
        }
      });
  return {};
}
