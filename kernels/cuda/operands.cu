#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/device/packs.cuh"
#include "kernels/cuda/operands.h"

namespace rectool::cuda {
namespace {

constexpr unsigned kConverted = 4;  // by a thread

template <class From, class To>
void convert_as(Context& context, const Operand& from_operand, const Operand& to_operand, bool relu) {
  const View<const From> from = from_operand.view<const From>();
  const View<To> to = to_operand.view<To>();
  const bool aligned = from_operand.is_aligned() && to_operand.is_aligned();
  for_each_cell(context, "convert", to.rows, ceil_div(to.cols, kConverted), [=] __device__(size_t r, size_t pack) {
    const size_t first = pack * kConverted;
    const size_t given = r < from.rows ? from.cols : 0;
    const bool whole = aligned && first + kConverted <= smaller(given, to.cols);
    Pack<kConverted, From> in{};
    Pack<kConverted, To> out{};
    if (whole) in = Pack<kConverted, From>::load(&from(r, first));
#pragma unroll
    for (unsigned i = 0; i < kConverted; ++i) {
      if (!whole && first + i < given) in[i] = from(r, first + i);
      const auto value = static_cast<float>(in[i]);
      out[i] = static_cast<To>(relu ? rectified(value) : value);
    }
    if (whole) return out.store(&to(r, first));
#pragma unroll
    for (unsigned i = 0; i < kConverted; ++i) {
      if (first + i < to.cols) to(r, first + i) = out[i];
    }
  });
}

template <class From>
void convert_from(Context& context, const Operand& from, const Operand& to, bool relu) {
  to.storage == Storage::kBf16 ? convert_as<From, Bf16>(context, from, to, relu)
                               : convert_as<From, float>(context, from, to, relu);
}

}  // namespace

Operand temporary_operand(Context& context, size_t rows, size_t cols, Storage storage) {
  const size_t bytes = Operand::bytes_of(storage);
  const size_t stride = round_up(cols, kPackBytes / bytes);
  return {context.temporary<std::byte>(rows * stride * bytes), rows, cols, stride, storage};
}

void convert(Context& context, const Operand& from, const Operand& to, bool relu) {
  from.storage == Storage::kBf16 ? convert_from<Bf16>(context, from, to, relu)
                                 : convert_from<float>(context, from, to, relu);
}

}  // namespace rectool::cuda
