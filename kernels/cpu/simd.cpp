// Highway includes this file once per instruction set. The -inl.h files hold the kernels and rely on its namespace.
#include "kernels/cpu/simd.h"

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "kernels/cpu/targets.h"
#include "kernels/prefetch.h"
#include "kernels/random.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd.cpp"
#include <hwy/foreach_target.h>
// These two must follow it.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace rectool::HWY_NAMESPACE {

// clang-format off
#include "kernels/cpu/vectors-inl.h"
#include "kernels/cpu/gemm-inl.h"
#include "kernels/cpu/sparse_gemm-inl.h"
#include "kernels/cpu/elementwise-inl.h"
#include "kernels/cpu/fields-inl.h"
#include "kernels/cpu/normalize-inl.h"
#include "kernels/cpu/optimizer-inl.h"
#include "kernels/cpu/row_copies-inl.h"
#include "kernels/cpu/skip_gram-inl.h"
#include "kernels/cpu/softmax-inl.h"
#include "kernels/cpu/smooth_activations-inl.h"
#include "kernels/cpu/segments-inl.h"
#include "kernels/cpu/attention-inl.h"
// clang-format on

constexpr SimdKernels kKernels{kLanes,
                               pack,
                               gemm,
                               sparse_gemm,
                               multiply,
                               sum_squares,
                               relu,
                               relu_backward,
                               dropout,
                               embed,
                               embed_backward,
                               fm,
                               fm_backward,
                               pairwise_dots,
                               pairwise_dots_backward,
                               moments,
                               normalize,
                               normalize_backward,
                               update,
                               update_rows,
                               skip_gram,
                               sampled_softmax,
                               smooth_activate,
                               smooth_activate_backward,
                               transpose_fields,
                               layer_norm,
                               layer_norm_backward,
                               gather,
                               sum_segments,
                               segment_softmax,
                               attention,
                               attention_backward};

}  // namespace rectool::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rectool {

std::vector<InstructionSet> instruction_sets() {
  const int64_t supported = hwy::SupportedTargets();
  std::vector<InstructionSet> sets = {
      {"avx512", (supported & HWY_AVX3) != 0, HWY_CHOOSE_AVX3(kKernels)},
      {"avx2", (supported & HWY_AVX2) != 0, HWY_CHOOSE_AVX2(kKernels)},
      {"sse4", (supported & HWY_SSE4) != 0, HWY_CHOOSE_SSE4(kKernels)},
      {"neon", (supported & HWY_NEON) != 0, HWY_CHOOSE_NEON(kKernels)},
      {"baseline", true, &HWY_STATIC_DISPATCH(kKernels)},
  };
  std::erase_if(sets, [](const InstructionSet& set) { return set.kernels == nullptr; });
  return sets;
}

}  // namespace rectool
#endif
