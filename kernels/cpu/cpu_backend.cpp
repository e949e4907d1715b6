#include "kernels/cpu/cpu_backend.h"

#include <algorithm>
#include <numeric>

#include "kernels/cpu/flush_denormals.h"
#include "kernels/reference/reference_backend.h"

namespace rectool {
namespace {

// A task is a few microseconds of work: long against the cost of handing it out, short enough to balance.
constexpr size_t kTaskElements = 8192;
constexpr size_t kCacheLineFloats = 16;
// What a transcendental function costs, in element-wise operations.
constexpr size_t kSlowElement = 64;
constexpr size_t kTaskWindows = 256;

// A tile of the product: its rows of A stay in L2 while each panel of B, at most kTileDepth deep, passes through L1.
constexpr size_t kTileRows = 8 * kGemmStripRows;
constexpr size_t kTileColumns = 128;
constexpr size_t kTileDepth = 512;

template <class T>
View<T> rows_unless_broadcast(View<T> x, size_t first, size_t count) {
  return x.rows <= 1 ? x : x.row_range(first, count);
}

template <class T>
View<T> columns_unless_broadcast(View<T> x, size_t first, size_t count) {
  return x.cols <= 1 ? x : x.columns(first, count);
}

// Memory and the few operations dominated by exp and log are the reference's.
class CpuBackend final : public ReferenceBackend {
 public:
  CpuBackend(ThreadPool& pool, const InstructionSet& isa) : pool_(pool), isa_(isa.name), simd_(*isa.kernels) {}

  std::string name() const override { return std::string(isa_); }

  void gemm(const Gemm& op) override {
    for (size_t first = 0; first < op.depth(); first += kTileDepth) {
      const size_t depth = std::min(kTileDepth, op.depth() - first);
      const bool last = first + depth == op.depth();
      const ConstMatrix a = op.transpose_a ? op.a.row_range(first, depth) : op.a.columns(first, depth);
      const ConstMatrix b = op.transpose_b ? op.b.columns(first, depth) : op.b.row_range(first, depth);
      run_tiles({.a = a.data,
                 .a_row_stride = op.transpose_a ? 1 : a.stride,
                 .a_depth_stride = op.transpose_a ? a.stride : 1,
                 .panels = pack(b, op.transpose_b),
                 .depth = depth,
                 .out = {op.out.matrix, op.out.accumulate || first > 0},
                 .bias = last ? op.bias : nullptr,
                 .relu = last && op.relu});
    }
  }

  void multiply(const Product& op) override {
    const Matrix out = op.out.matrix;
    if (out.rows == 1) {
      split_columns(out.cols, std::max(op.a.rows, op.b.rows), [&](size_t first, size_t count) {
        if (count == out.cols) return simd_.multiply(op);
        simd_.multiply({columns_unless_broadcast(op.a, first, count), columns_unless_broadcast(op.b, first, count),
                        op.out.columns(first, count), op.scale});
      });
    } else {
      split(out.rows, std::max({op.a.cols, op.b.cols, out.cols}), [&](size_t first, size_t count) {
        simd_.multiply({rows_unless_broadcast(op.a, first, count), rows_unless_broadcast(op.b, first, count),
                        op.out.row_range(first, count), op.scale});
      });
    }
  }

  double sum_squares(ConstMatrix x) override {
    constexpr size_t kPart = 4 * kTaskElements;
    partial_sums_.resize(ceil_div(x.cols, kPart));
    run(partial_sums_.size(), [&](size_t part) {
      partial_sums_[part] = simd_.sum_squares(x.columns(part * kPart, std::min(kPart, x.cols - part * kPart)));
    });
    return std::accumulate(partial_sums_.begin(), partial_sums_.end(), 0.0);
  }

  void activate(Activation function, ConstMatrix x, Matrix y) override {
    const bool relu = function == Activation::kRelu;
    split(x.rows, relu ? x.cols : x.cols * kSlowElement, [&](size_t first, size_t count) {
      if (relu) return simd_.relu(x.row_range(first, count), y.row_range(first, count));
      ReferenceBackend::activate(function, x.row_range(first, count), y.row_range(first, count));
    });
  }

  void activate_backward(Activation function, ConstMatrix y, ConstMatrix dy, Target dx) override {
    split(y.rows, y.cols, [&](size_t first, size_t count) {
      const ConstMatrix out = y.row_range(first, count);
      const ConstMatrix slope = dy.row_range(first, count);
      if (function == Activation::kRelu) return simd_.relu_backward(out, slope, dx.row_range(first, count));
      ReferenceBackend::activate_backward(function, out, slope, dx.row_range(first, count));
    });
  }

  void dropout(const DropoutMask& mask, ConstMatrix x, Target y) override {
    split(x.rows, x.cols, [&](size_t first, size_t count) {
      simd_.dropout({mask.rate, mask.seed, mask.positions + first}, x.row_range(first, count),
                    y.row_range(first, count));
    });
  }

  void embed(std::span<const Bag> bags, Matrix y) override {
    split(y.rows, std::max(y.cols, 4 * bags.size()), [&](size_t first, size_t count) {
      zero(y.row_range(first, count));
      for (const Bag& bag : bags) simd_.embed(bag, first, y.row_range(first, count));
    });
  }

  // One task per table, run by the table's first bag: no two threads then add to the same row.
  void embed_backward(std::span<const Bag> bags, ConstMatrix dy) override {
    run(bags.size(), [&](size_t leader) {
      const auto same_table = [&](const Bag& bag) { return bag.table == bags[leader].table; };
      if (std::ranges::any_of(bags.first(leader), same_table)) return;
      for (const Bag& bag : bags.subspan(leader)) {
        if (same_table(bag)) simd_.embed_backward(bag, dy);
      }
    });
  }

  void fm(size_t dim, ConstMatrix x, Matrix y) override {
    split(x.rows, x.cols,
          [&](size_t first, size_t count) { simd_.fm(dim, x.row_range(first, count), y.row_range(first, count)); });
  }

  void fm_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) override {
    split(x.rows, x.cols, [&](size_t first, size_t count) {
      simd_.fm_backward(dim, x.row_range(first, count), dy.row_range(first, count), dx.row_range(first, count));
    });
  }

  void pairwise_dots(size_t dim, ConstMatrix x, Matrix y) override {
    split(x.rows, y.cols * dim, [&](size_t first, size_t count) {
      simd_.pairwise_dots(dim, x.row_range(first, count), y.row_range(first, count));
    });
  }

  void pairwise_dots_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) override {
    split(x.rows, dy.cols * dim, [&](size_t first, size_t count) {
      simd_.pairwise_dots_backward(dim, x.row_range(first, count), dy.row_range(first, count),
                                   dx.row_range(first, count));
    });
  }

  void moments(ConstMatrix x, float* mean, float* variance) override {
    split_columns(x.cols, x.rows, [&](size_t first, size_t count) {
      simd_.moments(x.columns(first, count), mean + first, variance + first);
    });
  }

  void normalize(const Normalization& norm, ConstMatrix x, Matrix y) override {
    split(x.rows, x.cols, [&](size_t first, size_t count) {
      simd_.normalize(norm, x.row_range(first, count), y.row_range(first, count));
    });
  }

  void normalize_backward(const Normalization& norm, ConstMatrix x, ConstMatrix dy, Target dx, float* d_gain,
                          float* d_shift) override {
    split_columns(x.cols, x.rows, [&](size_t first, size_t count) {
      simd_.normalize_backward(norm.from(first), x.columns(first, count), dy.columns(first, count),
                               dx.columns(first, count), d_gain + first, d_shift + first);
    });
  }

  void loss(const Loss& op) override {
    split(op.input.rows, op.input.cols * kSlowElement, [&](size_t first, size_t count) {
      ReferenceBackend::loss({op.kind, op.input.row_range(first, count), op.labels + first, op.weights + first,
                              op.scale, op.predictions.row_range(first, count), op.losses + first,
                              op.gradient.row_range(first, count)});
    });
  }

  void update(const UpdateRule& rule, Matrix values, const float* gradient) override {
    split_columns(values.cols, 1, [&](size_t first, size_t count) {
      simd_.update(rule, values.columns(first, count), gradient + first);
    });
  }

  void update_rows(const UpdateRule& rule, std::span<float* const> rows, ConstMatrix gradients) override {
    split(rows.size(), 4 * gradients.cols, [&](size_t first, size_t count) {
      simd_.update_rows(rule, &rows[first], gradients.row_range(first, count));
    });
  }

  double skip_gram(const SkipGram& op) override {
    partial_sums_.resize(ceil_div(op.count, kTaskWindows));
    run_ranges(op.count, kTaskWindows, [&](size_t first, size_t count) {
      partial_sums_[first / kTaskWindows] = simd_.skip_gram(op, first, count);
    });
    return std::accumulate(partial_sums_.begin(), partial_sums_.end(), 0.0);
  }

 private:
  template <class Body>
  void run(size_t tasks, const Body& body) {
    pool_.parallel_for(tasks, [&](size_t task) {
      const FlushDenormals flush;
      body(task);
    });
  }

  template <class Body>
  void run_ranges(size_t items, size_t per_task, const Body& body) {
    run(ceil_div(items, per_task),
        [&](size_t task) { body(task * per_task, std::min(per_task, items - task * per_task)); });
  }

  // Calls body(first, count) on ranges of items that each cost `cost` elements.
  template <class Body>
  void split(size_t items, size_t cost, const Body& body) {
    run_ranges(items, ceil_div(kTaskElements, std::max<size_t>(cost, 1)), body);
  }

  // The same for columns, where two tasks must not write to one cache line.
  template <class Body>
  void split_columns(size_t cols, size_t rows, const Body& body) {
    run_ranges(cols, round_up(ceil_div(kTaskElements, rows), 4 * kCacheLineFloats), body);
  }

  const float* pack(ConstMatrix b, bool transpose) {
    const size_t width = simd_.panel_width;
    const size_t depth = transpose ? b.cols : b.rows;
    const size_t cols = transpose ? b.rows : b.cols;
    float* panels = panels_.reserve(*this, round_up(cols, width) * depth);
    split(ceil_div(cols, width), width * depth, [&](size_t first, size_t count) {
      for (size_t column = first * width; column < (first + count) * width; column += width) {
        const size_t used = std::min(width, cols - column);
        simd_.pack_panel(transpose ? b.row_range(column, used) : b.columns(column, used), transpose,
                         panels + column * depth);
      }
    });
    return panels;
  }

  void run_tiles(const GemmTile& whole) {
    const Matrix out = whole.out.matrix;
    const size_t tile_cols = round_up(ceil_div(out.cols, ceil_div(out.cols, kTileColumns)), simd_.panel_width);
    const size_t across = ceil_div(out.cols, tile_cols);
    run(ceil_div(out.rows, kTileRows) * across, [&](size_t task) {
      const size_t row = task / across * kTileRows;
      const size_t column = task % across * tile_cols;
      GemmTile tile = whole;
      tile.a += row * whole.a_row_stride;
      tile.panels += column * whole.depth;
      tile.out = whole.out.row_range(row, std::min(kTileRows, out.rows - row))
                     .columns(column, std::min(tile_cols, out.cols - column));
      if (tile.bias != nullptr) tile.bias += column;
      simd_.gemm(tile);
    });
  }

  ThreadPool& pool_;
  std::string_view isa_;
  const SimdKernels& simd_;
  Buffer<float> panels_;
  std::vector<double> partial_sums_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(ThreadPool& pool, const InstructionSet& isa) {
  return std::make_unique<CpuBackend>(pool, isa);
}

}  // namespace rectool
