#pragma once

#include <map>
#include <tuple>

#include "kernels/cuda/context.h"
#include "kernels/gpu.h"

// rectool's own kernels. Unless it says otherwise, each does the Backend operation of its name. No two threads of a
// launch add to one float, so all but skip_gram, which races, give the same values each time.
namespace rectool::cuda {

// elementwise.cu
void fill_zeros(Context& context, Matrix out);
// These two are not for softmax.
void activate(Context& context, Activation function, ConstMatrix x, Matrix y);
void activate_backward(Context& context, Activation function, ConstMatrix y, ConstMatrix dy, Target dx);
void dropout(Context& context, const DropoutMask& mask, ConstMatrix x, Target y);
void transpose_fields(Context& context, const FieldTranspose& op, ConstMatrix x, Target y);
void loss(Context& context, const Loss& op);

// reductions.cu
void multiply(Context& context, const Product& op);
void bias_relu_backward(Context& context, const BiasReluBackward& op);
// The result is on the GPU.
const double* sum_squares(Context& context, std::span<const ConstMatrix> parts);

// normalization.cu
void softmax(Context& context, ConstMatrix x, Matrix y);
void softmax_backward(Context& context, ConstMatrix y, ConstMatrix dy, Target dx);
void moments(Context& context, ConstMatrix x, float* mean, float* variance);
void normalize(Context& context, const Normalization& norm, ConstMatrix x, Matrix y);
void normalize_backward(Context& context, const Normalization& norm, ConstMatrix x, ConstMatrix dy, Target dx,
                        float* d_gain, float* d_shift);
void layer_norm(Context& context, const LayerNorm& op, Matrix y);
void layer_norm_backward(Context& context, const LayerNorm& op, ConstMatrix dy, Target dx, float* d_gain,
                         float* d_shift);

// sequences.cu
void gather(Context& context, const uint32_t* indices, ConstMatrix x, Target y);
void sum_segments(Context& context, const Segments& segments, ConstMatrix x, Target y);
void segment_softmax(Context& context, const Segments& segments, const float* x, float* y);

// attention.cu
void attention(Context& context, const Attention& op);
void attention_backward(Context& context, const Attention& op, ConstMatrix d_output, Matrix d_input);

// sampled_softmax.cu
void sampled_softmax(Context& context, const SampledSoftmax& op);

// embedding.cu
void embed(Context& context, std::span<const Bag> bags, Matrix y);
// A batch's entries in the order of their keys. Layers that embed the same slots share one, since sorting costs as much
// as the sums do. It is found by each bag's indices, number of entries and first key.
using EntryOrders = std::map<std::vector<std::tuple<const uint32_t*, size_t, uint32_t>>, const uint32_t*>;
void embed_backward(Context& context, EntryOrders& orders, std::span<const Bag> bags, ConstMatrix dy);

// fm.cu
void fm(Context& context, size_t dim, ConstMatrix x, Matrix y);
void fm_backward(Context& context, size_t dim, ConstMatrix x, ConstMatrix dy, Target dx);

// pairwise_dots.cu
void pairwise_dots(Context& context, size_t dim, ConstMatrix x, Matrix y);
void pairwise_dots_backward(Context& context, size_t dim, ConstMatrix x, ConstMatrix dy, Target dx);

// row_index.cu
void look_up(Context& context, const RowLookup& op);
void insert_slots(Context& context, const IndexSlot* slots, size_t count, RowIndex index);
void stamp_slots(Context& context, IndexSlot* const* slots, size_t count, uint64_t step, const uint64_t* steps);
void find_catch_ups(Context& context, IndexSlot* const* slots, size_t count, uint64_t step, double momentum,
                    MomentumCatchUp* catch_ups);
void find_idle_rows(Context& context, RowIndex index, uint64_t step, float** rows);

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
                 const MomentumCatchUp* catch_ups, ConstMatrix gradients);
void read_rows(Context& context, const char* name, float* const* rows, const MomentumCatchUp* catch_ups, Matrix out);
void write_rows(Context& context, float* const* rows, ConstMatrix values);

// skip_gram.cu
// All the operation's arrays are on the GPU.
double skip_gram(Context& context, const SkipGram& op);

}  // namespace rectool::cuda
