// Operations on sequences. Attention has a warp for each row and head, and stores no weights.
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/kernels.h"

namespace rectool::cuda {
namespace {

struct RowRange {
  size_t first;
  size_t end;
};

// One head of an Attention, as the warp of one row sees it.
struct HeadOfRow {
  __device__ HeadOfRow(const Attention& op, size_t index)
      : row(index / op.heads),
        head(index % op.heads),
        scale(op.scale),
        queries(op.part(op.input, Attention::kQueries, head)),
        keys(op.part(op.input, Attention::kKeys, head)),
        values(op.part(op.input, Attention::kValues, head)) {
    const uint32_t* const bounds = op.segments.offsets + op.segments.owners[row];
    sees = {bounds[0], op.causal ? row + 1 : bounds[1]};
    is_seen_by = {op.causal ? row : bounds[0], bounds[1]};
  }

  template <class T>
  __device__ View<T> of_output(View<T> output) const {
    return output.columns(head * keys.cols, keys.cols);
  }
  __device__ float dot(const float* a, const float* b) const {
    float product = 0;
    for (size_t c = 0; c < keys.cols; ++c) product += a[c] * b[c];
    return product;
  }
  __device__ float score(size_t query, size_t key) const { return scale * dot(queries.row(query), keys.row(key)); }

  size_t row;
  size_t head;
  float scale;
  ConstMatrix queries;
  ConstMatrix keys;
  ConstMatrix values;
  RowRange sees{};
  RowRange is_seen_by{};
};

// Writes the sum of factor(i) times row i of `x`. The lanes compute a factor each, and then take a column each.
template <class Factor>
__device__ void mix_rows(const Warp& warp, RowRange rows, const Factor& factor, ConstMatrix x, float* out) {
  for (size_t first = rows.first; first < rows.end; first += kWarpLanes) {
    const size_t count = smaller<size_t>(kWarpLanes, rows.end - first);
    warp.each([&](unsigned lane) {
      if (lane < count) warp.shared()[lane] = factor(first + lane);
    });
    warp.each([&](unsigned lane) {
      for (size_t c = lane; c < x.cols; c += kWarpLanes) {
        float sum = first == rows.first ? 0 : out[c];
        for (size_t i = 0; i < count; ++i) sum += warp.shared()[i] * x(first + i, c);
        out[c] = sum;
      }
    });
  }
}

// Gives, for each row and head, the log of its softmax's denominator.
ConstMatrix log_normalizers(Context& context, const Attention& op) {
  const Matrix logs = context.temporary_matrix(op.output.rows, op.heads);
  for_each_warp<kWarpLanes>(context, "attention_normalizers", logs.rows * logs.cols,
                            [=] __device__(size_t index, const Warp& warp) {
                              const HeadOfRow own(op, index);
                              const size_t count = own.sees.end - own.sees.first;
                              const auto score = [&](size_t i) { return own.score(own.row, own.sees.first + i); };
                              const float top = largest_of(warp, count, score);
                              const float total = sum_over(warp, count, [&](size_t i) { return expf(score(i) - top); });
                              warp.each([&](unsigned lane) {
                                if (lane == 0) logs(own.row, own.head) = top + logf(total);
                              });
                            });
  return logs;
}

}  // namespace

void gather(Context& context, const uint32_t* indices, ConstMatrix x, Target y) {
  for_each_cell(context, "gather", y.matrix.rows, x.cols,
                [=] __device__(size_t r, size_t c) { store(y, r, c, indices[r] == kNoRow ? 0 : x(indices[r], c)); });
}

void sum_segments(Context& context, const Segments& segments, ConstMatrix x, Target y) {
  for_each_cell(context, "sum_segments", segments.count, x.cols, [=] __device__(size_t r, size_t c) {
    float sum = 0;
    for (size_t entry = segments.offsets[r]; entry < segments.offsets[r + 1]; ++entry) sum += x(entry, c);
    store(y, r, c, sum);
  });
}

void segment_softmax(Context& context, const Segments& segments, const float* x, float* y) {
  for_each_warp<kWarpLanes>(context, "segment_softmax", segments.count, [=] __device__(size_t r, const Warp& warp) {
    const size_t first = segments.offsets[r];
    const size_t count = segments.offsets[r + 1] - first;
    const float top = largest_of(warp, count, [&](size_t i) { return x[first + i]; });
    const float total = sum_over(warp, count, [&](size_t i) { return expf(x[first + i] - top); });
    warp.each([&](unsigned lane) {
      for (size_t i = lane; i < count; i += kWarpLanes) y[first + i] = expf(x[first + i] - top) / total;
    });
  });
}

void attention(Context& context, const Attention& op) {
  const ConstMatrix logs = log_normalizers(context, op);
  for_each_warp<kWarpLanes>(
      context, "attention", logs.rows * logs.cols, [=] __device__(size_t index, const Warp& warp) {
        const HeadOfRow own(op, index);
        const auto weight = [&](size_t key) { return expf(own.score(own.row, key) - logs(own.row, own.head)); };
        mix_rows(warp, own.sees, weight, own.values, own.of_output(op.output).row(own.row));
      });
}

// A row's warp collects the gradients of its own query, key and value, so no two warps write one place.
void attention_backward(Context& context, const Attention& op, ConstMatrix d_output, Matrix d_input) {
  const ConstMatrix logs = log_normalizers(context, op);
  for_each_warp<kWarpLanes>(
      context, "attention_backward", logs.rows * logs.cols, [=] __device__(size_t index, const Warp& warp) {
        const HeadOfRow own(op, index);
        const ConstMatrix gradient = own.of_output(d_output);
        const auto weight = [&](size_t query, size_t key) {
          return expf(own.score(query, key) - logs(query, own.head));
        };
        const auto d_product = [&](size_t query, size_t key) {
          const float expected = own.dot(gradient.row(query), own.of_output(op.output).row(query));
          return own.scale * weight(query, key) * (own.dot(gradient.row(query), own.values.row(key)) - expected);
        };
        const auto with_own_query = [&](size_t key) { return d_product(own.row, key); };
        const auto with_own_key = [&](size_t query) { return d_product(query, own.row); };
        const auto own_weight = [&](size_t query) { return weight(query, own.row); };
        const auto out = [&](Attention::Part which) { return op.part(d_input, which, own.head).row(own.row); };
        mix_rows(warp, own.sees, with_own_query, own.keys, out(Attention::kQueries));
        mix_rows(warp, own.is_seen_by, with_own_key, own.queries, out(Attention::kKeys));
        mix_rows(warp, own.is_seen_by, own_weight, gradient, out(Attention::kValues));
      });
}

}  // namespace rectool::cuda
