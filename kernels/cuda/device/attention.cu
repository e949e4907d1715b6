// Attention within segments, which stores no weights. A warp has one head of a block of rows from one segment. Its
// lanes first take one of the segment's rows each, for the dots with the block, and then columns, for the sums.
#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/device/packs.cuh"
#include "kernels/cuda/kernels.h"

namespace rectool::cuda {
namespace {

// What a lane loads serves so many rows. More would leave a small batch too few warps.
constexpr unsigned kBlockRows = 8;
constexpr unsigned kFactorFloats = kWarpLanes * kBlockRows;

using ByRow = float[kBlockRows];

struct RowRange {
  size_t first;
  size_t end;
};

// Each segment gets at least the blocks that it needs, by a rule that takes no list of them.
constexpr size_t blocks_before(size_t segment, size_t first_row) { return first_row / kBlockRows + segment; }

size_t count_warps(const Attention& op) { return blocks_before(op.segments.count, op.output.rows) * op.heads; }

template <unsigned kPack>
class Block {
 public:
  __device__ Block(const Attention& op, size_t index) : op_(op), head_(index % op.heads) {
    const uint32_t* const offsets = op.segments.offsets;
    const size_t block = index / op.heads;
    size_t low = 0;
    for (size_t high = op.segments.count; high - low > 1;) {
      const size_t middle = (low + high) / 2;
      (blocks_before(middle, offsets[middle]) <= block ? low : high) = middle;
    }
    segment_ = {offsets[low], offsets[low + 1]};
    const size_t first = segment_.first + (block - blocks_before(low, segment_.first)) * kBlockRows;
    rows_ = {first, smaller(first + kBlockRows, segment_.end)};
  }

  __device__ bool is_empty() const { return rows_.first >= rows_.end; }
  __device__ size_t head() const { return head_; }
  // The last row stands in for those that a short block lacks.
  __device__ size_t row(unsigned i) const { return smaller(rows_.first + i, rows_.end - 1); }

  __device__ bool sees(size_t query, size_t key) const { return !op_.causal || key <= query; }
  __device__ RowRange keys_seen() const { return {segment_.first, op_.causal ? rows_.end : segment_.end}; }
  __device__ RowRange seeing_queries() const { return {op_.causal ? rows_.first : segment_.first, segment_.end}; }

  __device__ ConstMatrix input(Attention::Part part) const { return op_.part(op_.input, part, head_); }
  template <class T>
  __device__ View<T> of_head(View<T> output) const {
    return output.columns(head_ * op_.head_dim(), op_.head_dim());
  }

  // Gives the dots of `other` with the block's rows of `x`.
  __device__ void dot(ConstMatrix x, const float* other, ByRow& dots) const {
    const float* starts[kBlockRows];
#pragma unroll
    for (unsigned i = 0; i < kBlockRows; ++i) {
      starts[i] = x.row(row(i));
      dots[i] = 0;
    }
#pragma unroll 2
    for (unsigned c = 0; c < x.cols; c += kPack) {
      const auto theirs = Pack<kPack>::load(other + c);
#pragma unroll
      for (unsigned i = 0; i < kBlockRows; ++i) {
        const auto own = Pack<kPack>::load(starts[i] + c);
#pragma unroll
        for (unsigned k = 0; k < kPack; ++k) dots[i] += own[k] * theirs[k];
      }
    }
  }

  // Multiplies the block's rows of `out` by what is `kept` of them, and adds the rows of `x` times their factors.
  __device__ void mix(const Warp& warp, const float* factors, ConstMatrix x, const ByRow& kept, Target out) const {
    constexpr unsigned kColumns = 2;
    warp.each([&](unsigned lane) {
      for (size_t first = lane; first < x.cols; first += size_t{kColumns} * kWarpLanes) {
        // A lane that has only one column left takes it twice.
        const size_t columns[kColumns] = {first, first + kWarpLanes < x.cols ? first + kWarpLanes : first};
        ByRow sums[kColumns];
#pragma unroll
        for (unsigned cell = 0; cell < kColumns * kBlockRows; ++cell) {
          const unsigned i = cell / kColumns;
          sums[cell % kColumns][i] = out.accumulate ? kept[i] * out.matrix(row(i), columns[cell % kColumns]) : 0;
        }
#pragma unroll 4
        for (size_t other = 0; other < x.rows; ++other) {
          const float values[kColumns] = {x(other, columns[0]), x(other, columns[1])};
#pragma unroll
          for (unsigned i = 0; i < kBlockRows; i += 4) {
            const auto four = Pack<4>::load(factors + other * kBlockRows + i);
#pragma unroll
            for (unsigned cell = 0; cell < kColumns * 4; ++cell)
              sums[cell % kColumns][i + cell / kColumns] += four[cell / kColumns] * values[cell % kColumns];
          }
        }
#pragma unroll
        for (unsigned cell = 0; cell < kColumns * kBlockRows; ++cell) {
          const unsigned i = cell / kColumns;
          if (rows_.first + i < rows_.end) out.matrix(row(i), columns[cell % kColumns]) = sums[cell % kColumns][i];
        }
      }
    });
  }

  // Writes, for each of the block's queries, the sum of the rows of `x` times their softmax weights and times what
  // weigh(key, factors) gives. It passes over the keys once, and scales down what it has summed whenever it meets a
  // larger score (Milakov and Gimelshein 2018). `logs` gets the logarithms of the denominators.
  template <class Weigh>
  __device__ void mix_by_softmax(const Warp& warp, ConstMatrix x, const Weigh& weigh, Matrix out, ByRow& logs) const {
    const RowRange keys = keys_seen();
    ByRow tops;
    ByRow totals = {};
#pragma unroll
    for (float& top : tops) top = -INFINITY;
    for (size_t first = keys.first; first < keys.end; first += kWarpLanes) {
      const size_t count = smaller<size_t>(kWarpLanes, keys.end - first);
      PerLane<ByRow> weights;
      PerLane<ByRow> factors;
      warp.each([&](unsigned lane) {
        const size_t key = first + smaller<size_t>(lane, count - 1);
        dot(input(Attention::kQueries), input(Attention::kKeys).row(key), weights[lane]);
        weigh(key, factors[lane]);
      });
      ByRow kept;
#pragma unroll
      for (unsigned i = 0; i < kBlockRows; ++i) {
        const auto score = [&](unsigned lane) {
          return lane < count && sees(row(i), first + lane) ? op_.scale * weights[lane][i] : -INFINITY;
        };
        const float top = fmaxf(tops[i], warp.largest(score));
        warp.each([&](unsigned lane) { weights[lane][i] = expf(score(lane) - top); });
        const float shrinking = expf(tops[i] - top);
        tops[i] = top;
        totals[i] = shrinking * totals[i] + warp.sum([&](unsigned lane) { return weights[lane][i]; });
        const float share = first + count == keys.end ? 1 / totals[i] : 1;
        kept[i] = shrinking * share;
        warp.each(
            [&](unsigned lane) { warp.shared()[lane * kBlockRows + i] = share * weights[lane][i] * factors[lane][i]; });
      }
      mix(warp, warp.shared(), x.row_range(first, count), kept, {out, first > keys.first});
    }
#pragma unroll
    for (unsigned i = 0; i < kBlockRows; ++i) logs[i] = tops[i] + logf(totals[i]);
  }

 private:
  const Attention& op_;
  size_t head_;
  RowRange segment_{};
  RowRange rows_{};
};

template <unsigned kPack>
void attend(Context& context, const Attention& op) {
  for_each_warp<kFactorFloats>(context, "attention", count_warps(op), [=] __device__(size_t index, const Warp& warp) {
    const Block<kPack> block(op, index);
    if (block.is_empty()) return;
    const auto evenly = [](size_t /*key*/, ByRow& factors) {
#pragma unroll
      for (float& factor : factors) factor = 1;
    };
    ByRow logs;
    block.mix_by_softmax(warp, block.input(Attention::kValues), evenly, block.of_head(op.output), logs);
  });
}

// For each row and head, what the keys' pass needs to know of the softmax of that query.
struct QueryTotals {
  Matrix logs;
  Matrix expected;  // the mean gradient of the weights, which is the dot of the output with its own gradient
};

template <unsigned kPack>
void pass_to_queries(Context& context, const Attention& op, ConstMatrix d_output, Matrix d_input, QueryTotals totals) {
  for_each_warp<kFactorFloats>(
      context, "attention_to_queries", count_warps(op), [=] __device__(size_t index, const Warp& warp) {
        const Block<kPack> block(op, index);
        if (block.is_empty()) return;
        const ConstMatrix gradient = block.of_head(d_output);
        const ConstMatrix output = block.of_head(op.output);
        ByRow expected;
#pragma unroll
        for (unsigned i = 0; i < kBlockRows; ++i) {
          const size_t row = block.row(i);
          expected[i] = sum_over(warp, output.cols, [&](size_t c) { return gradient(row, c) * output(row, c); });
        }
        const auto by_gradient = [&](size_t key, ByRow& factors) {
          block.dot(gradient, block.input(Attention::kValues).row(key), factors);
#pragma unroll
          for (unsigned i = 0; i < kBlockRows; ++i) factors[i] = op.scale * (factors[i] - expected[i]);
        };
        ByRow logs;
        block.mix_by_softmax(warp, block.input(Attention::kKeys), by_gradient,
                             op.part(d_input, Attention::kQueries, block.head()), logs);
        warp.each([&](unsigned lane) {
#pragma unroll
          for (unsigned i = 0; i < kBlockRows; ++i) {
            if (lane > 0) continue;
            totals.logs(block.row(i), block.head()) = logs[i];
            totals.expected(block.row(i), block.head()) = expected[i];
          }
        });
      });
}

// A block's warp collects the gradients of its own keys and values, so no two warps write one place.
template <unsigned kPack>
void pass_to_keys(Context& context, const Attention& op, ConstMatrix d_output, Matrix d_input, QueryTotals totals) {
  for_each_warp<2 * kFactorFloats>(
      context, "attention_to_keys", count_warps(op), [=] __device__(size_t index, const Warp& warp) {
        const Block<kPack> block(op, index);
        if (block.is_empty()) return;
        const ConstMatrix gradient = block.of_head(d_output);
        const ConstMatrix queries = block.input(Attention::kQueries);
        const auto write_factors = [&](size_t query, float* for_keys, float* for_values) {
          const float log_normalizer = totals.logs(query, block.head());
          const float expected = totals.expected(query, block.head());
          ByRow dots;
          ByRow d_weights;
          block.dot(block.input(Attention::kKeys), queries.row(query), dots);
          block.dot(block.input(Attention::kValues), gradient.row(query), d_weights);
#pragma unroll
          for (unsigned i = 0; i < kBlockRows; ++i) {
            const float weight = block.sees(query, block.row(i)) ? expf(op.scale * dots[i] - log_normalizer) : 0;
            for_keys[i] = op.scale * weight * (d_weights[i] - expected);
            for_values[i] = weight;
          }
        };
        ByRow whole;
#pragma unroll
        for (float& kept : whole) kept = 1;
        const RowRange seeing = block.seeing_queries();
        for (size_t first = seeing.first; first < seeing.end; first += kWarpLanes) {
          const size_t count = smaller<size_t>(kWarpLanes, seeing.end - first);
          warp.each([&](unsigned lane) {
            float* const factors = warp.shared() + size_t{lane} * kBlockRows;
            if (lane < count) write_factors(first + lane, factors, factors + kFactorFloats);
          });
          const auto out = [&](Attention::Part part) {
            return Target{op.part(d_input, part, block.head()), first > seeing.first};
          };
          block.mix(warp, warp.shared(), queries.row_range(first, count), whole, out(Attention::kKeys));
          block.mix(warp, warp.shared() + kFactorFloats, gradient.row_range(first, count), whole,
                    out(Attention::kValues));
        }
      });
}

bool heads_fit_packs(const Attention& op, ConstMatrix x) { return fits_packs(x.columns(0, op.head_dim())); }

}  // namespace

void attention(Context& context, const Attention& op) {
  (heads_fit_packs(op, op.input) ? attend<kFullPack<float>> : attend<1>)(context, op);
}

void attention_backward(Context& context, const Attention& op, ConstMatrix d_output, Matrix d_input) {
  const QueryTotals totals{context.temporary_matrix(op.output.rows, op.heads),
                           context.temporary_matrix(op.output.rows, op.heads)};
  const bool wide = heads_fit_packs(op, op.input) && heads_fit_packs(op, d_output);
  (wide ? pass_to_queries<kFullPack<float>> : pass_to_queries<1>)(context, op, d_output, d_input, totals);
  (wide ? pass_to_keys<kFullPack<float>> : pass_to_keys<1>)(context, op, d_output, d_input, totals);
}

}  // namespace rectool::cuda
