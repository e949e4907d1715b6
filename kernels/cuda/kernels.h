#pragma once

#include "kernels/cuda/context.h"

// rectool's own kernels. Unless it says otherwise, each does the Backend operation of its name. None uses atomics, and
// all but skip_gram, which races, give the same bytes each time.
namespace rectool::cuda {

// elementwise.cu
void fill_zeros(Context& context, Matrix out);
void add_bias(Context& context, const float* bias, bool relu, Matrix y);
// Not softmax.
void activate(Context& context, Activation function, ConstMatrix x, Matrix y);
void activate_backward(Context& context, Activation function, ConstMatrix y, ConstMatrix dy, Target dx);
void dropout(Context& context, const DropoutMask& mask, ConstMatrix x, Target y);
void loss(Context& context, const Loss& op);

// reductions.cu
void multiply(Context& context, const Product& op);
void moments(Context& context, ConstMatrix x, float* mean, float* variance);
// The result is on the GPU.
const double* sum_squares(Context& context, std::span<const ConstMatrix> parts);

// embedding.cu
void embed(Context& context, std::span<const Bag> bags, Matrix y);
void embed_backward(Context& context, std::span<const Bag> bags, ConstMatrix dy);

// fields.cu
void fm(Context& context, size_t dim, ConstMatrix x, Matrix y);
void fm_backward(Context& context, size_t dim, ConstMatrix x, ConstMatrix dy, Target dx);
// Between a row that is a whole `fields` by `fields` matrix, and one that lists the pairs above its diagonal.
void list_pairs(Context& context, size_t fields, ConstMatrix squares, Matrix pairs);
void mirror_pairs(Context& context, size_t fields, ConstMatrix pairs, Matrix squares);

// rows.cu
// The GPU's verdict on the current gradient. All zeros lets everything pass.
struct Guard {
  float excess;  // its norm over the norm that it is clipped to
  uint32_t overflowed;
};
void judge_gradient(Context& context, const double* squares, float inverse_clip_norm, uint64_t step, Guard* guard,
                    uint64_t* overflowed_step);
void update(Context& context, const UpdateRule& rule, const Guard* guard, Matrix values, const float* gradient);
void update_rows(Context& context, const UpdateRule& rule, const Guard* guard, float* const* rows,
                 ConstMatrix gradients);
void read_rows(Context& context, float* const* rows, const Coast* coasts, Matrix out);
void write_rows(Context& context, float* const* rows, ConstMatrix values);
void coast_rows(Context& context, float* const* rows, const Coast* coasts, size_t count, size_t width);

// skip_gram.cu
// All the operation's arrays are on the GPU.
double skip_gram(Context& context, const SkipGram& op);

}  // namespace rectool::cuda
