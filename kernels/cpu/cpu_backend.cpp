#include "kernels/cpu/cpu_backend.h"

#include <algorithm>
#include <numeric>

#include "kernels/cpu/matrix_product.h"
#include "kernels/reference/reference_backend.h"

namespace rectool {
namespace {

// This is what a transcendental function costs, in element-wise operations.
constexpr size_t kSlowElement = 64;
constexpr size_t kTaskWindows = 256;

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
  CpuBackend(ThreadPool& pool, const InstructionSet& isa)
      : tasks_(pool), isa_(isa.name), simd_(*isa.kernels), product_(*this, tasks_, simd_) {}

  std::string name() const override { return std::string(isa_); }

  void zero(Matrix out) override {
    if (out.rows != 1) return ReferenceBackend::zero(out);
    tasks_.split_columns(out.cols, 1,
                         [&](size_t first, size_t count) { ReferenceBackend::zero(out.columns(first, count)); });
  }

  void gemm(const Gemm& op) override { product_(op); }

  void multiply(const Product& op) override {
    const Matrix out = op.out.matrix;
    if (out.rows == 1) {
      tasks_.split_columns(out.cols, std::max(op.a.rows, op.b.rows), [&](size_t first, size_t count) {
        if (count == out.cols) return simd_.multiply(op);
        simd_.multiply({columns_unless_broadcast(op.a, first, count), columns_unless_broadcast(op.b, first, count),
                        op.out.columns(first, count), op.scale});
      });
    } else {
      tasks_.split(out.rows, std::max({op.a.cols, op.b.cols, out.cols}), [&](size_t first, size_t count) {
        simd_.multiply({rows_unless_broadcast(op.a, first, count), rows_unless_broadcast(op.b, first, count),
                        op.out.row_range(first, count), op.scale});
      });
    }
  }

  double sum_squares(ConstMatrix x) override {
    constexpr size_t kPart = 4 * Tasks::kElements;
    partial_sums_.resize(ceil_div(x.cols, kPart));
    tasks_.run(partial_sums_.size(), [&](size_t part) {
      partial_sums_[part] = simd_.sum_squares(x.columns(part * kPart, std::min(kPart, x.cols - part * kPart)));
    });
    return std::accumulate(partial_sums_.begin(), partial_sums_.end(), 0.0);
  }

  void activate(Activation function, ConstMatrix x, Matrix y) override {
    const bool relu = function == Activation::kRelu;
    const bool smooth = gradient_needs_input(function);
    tasks_.split(x.rows, relu || smooth ? x.cols : x.cols * kSlowElement, [&](size_t first, size_t count) {
      if (relu) return simd_.relu(x.row_range(first, count), y.row_range(first, count));
      if (smooth) return simd_.smooth_activate(function, x.row_range(first, count), y.row_range(first, count));
      ReferenceBackend::activate(function, x.row_range(first, count), y.row_range(first, count));
    });
  }

  void activate_backward(Activation function, ConstMatrix y, ConstMatrix dy, Target dx) override {
    tasks_.split(y.rows, y.cols, [&](size_t first, size_t count) {
      const ConstMatrix out = y.row_range(first, count);
      const ConstMatrix gradient = dy.row_range(first, count);
      if (function == Activation::kRelu) return simd_.relu_backward(out, gradient, dx.row_range(first, count));
      if (gradient_needs_input(function))
        return simd_.smooth_activate_backward(function, out, gradient, dx.row_range(first, count));
      ReferenceBackend::activate_backward(function, out, gradient, dx.row_range(first, count));
    });
  }

  void dropout(const DropoutMask& mask, ConstMatrix x, Target y) override {
    tasks_.split(x.rows, x.cols, [&](size_t first, size_t count) {
      simd_.dropout({mask.rate, mask.seed, mask.positions + first}, x.row_range(first, count),
                    y.row_range(first, count));
    });
  }

  void embed(std::span<const Bag> bags, Matrix y) override {
    tasks_.split(y.rows, std::max(y.cols, 4 * bags.size()), [&](size_t first, size_t count) {
      ReferenceBackend::zero(y.row_range(first, count));
      for (const Bag& bag : bags) simd_.embed(bag, first, y.row_range(first, count));
    });
  }

  // A task has some keys of one table, so no two threads add to the same row. A table that has more than a thread's
  // share of the bags is several tasks, each of which looks at all its entries.
  void embed_backward(std::span<const Bag> bags, ConstMatrix dy) override {
    for (std::vector<const Bag*>& group : bags_by_table_) group.clear();
    for (const Bag& bag : bags) {
      if (bag.table >= bags_by_table_.size()) bags_by_table_.resize(bag.table + 1);
      bags_by_table_[bag.table].push_back(&bag);
    }
    key_ranges_.clear();
    for (const Bag& bag : bags) {
      const std::vector<const Bag*>& group = bags_by_table_[bag.table];
      if (group.front() != &bag) continue;
      const size_t parts = ceil_div(tasks_.threads() * group.size(), bags.size());
      for (size_t keys = ceil_div(bag.rows.rows, parts), first = 0; first < bag.rows.rows; first += keys)
        key_ranges_.push_back({bag.table, first, keys});
    }
    tasks_.run(key_ranges_.size(), [&](size_t task) {
      const KeyRange range = key_ranges_[task];
      for (const Bag* bag : bags_by_table_[range.table]) simd_.embed_backward(*bag, dy, range.first, range.count);
    });
  }

  void fm(size_t dim, ConstMatrix x, Matrix y) override {
    tasks_.split(x.rows, x.cols, [&](size_t first, size_t count) {
      simd_.fm(dim, x.row_range(first, count), y.row_range(first, count));
    });
  }

  void fm_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) override {
    tasks_.split(x.rows, x.cols, [&](size_t first, size_t count) {
      simd_.fm_backward(dim, x.row_range(first, count), dy.row_range(first, count), dx.row_range(first, count));
    });
  }

  void pairwise_dots(size_t dim, ConstMatrix x, Matrix y) override {
    tasks_.split(x.rows, y.cols * dim, [&](size_t first, size_t count) {
      simd_.pairwise_dots(dim, x.row_range(first, count), y.row_range(first, count));
    });
  }

  void pairwise_dots_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) override {
    tasks_.split(x.rows, dy.cols * dim, [&](size_t first, size_t count) {
      simd_.pairwise_dots_backward(dim, x.row_range(first, count), dy.row_range(first, count),
                                   dx.row_range(first, count));
    });
  }

  void transpose_fields(const FieldTranspose& op, ConstMatrix x, Target y) override {
    tasks_.split(x.rows, x.cols, [&](size_t first, size_t count) {
      simd_.transpose_fields(op, x.row_range(first, count), y.row_range(first, count));
    });
  }

  void moments(ConstMatrix x, float* mean, float* variance) override {
    tasks_.split_columns(x.cols, x.rows, [&](size_t first, size_t count) {
      simd_.moments(x.columns(first, count), mean + first, variance + first);
    });
  }

  void normalize(const Normalization& norm, ConstMatrix x, Matrix y) override {
    tasks_.split(x.rows, x.cols, [&](size_t first, size_t count) {
      simd_.normalize(norm, x.row_range(first, count), y.row_range(first, count));
    });
  }

  void normalize_backward(const Normalization& norm, ConstMatrix x, ConstMatrix dy, Target dx, float* d_gain,
                          float* d_shift) override {
    tasks_.split_columns(x.cols, x.rows, [&](size_t first, size_t count) {
      simd_.normalize_backward(norm.from(first), x.columns(first, count), dy.columns(first, count),
                               dx.columns(first, count), d_gain + first, d_shift + first);
    });
  }

  void layer_norm(const LayerNorm& op, Matrix y) override {
    tasks_.split(y.rows, y.cols, [&](size_t first, size_t count) {
      simd_.layer_norm({op.x.row_range(first, count), op.gain, op.shift}, y.row_range(first, count));
    });
  }

  // Each task sums its own rows for the gain and the shift. The tasks do not depend on the number of threads.
  void layer_norm_backward(const LayerNorm& op, ConstMatrix dy, Target dx, float* d_gain, float* d_shift) override {
    constexpr size_t kTaskRows = 128;
    const size_t parts = ceil_div(dy.rows, kTaskRows);
    const Matrix sums = packed(column_sums_.reserve(*this, parts * 2 * dy.cols), parts, 2 * dy.cols);
    tasks_.run_ranges(dy.rows, kTaskRows, [&](size_t first, size_t count) {
      float* const own = sums.row(first / kTaskRows);
      simd_.layer_norm_backward({op.x.row_range(first, count), op.gain}, dy.row_range(first, count),
                                dx.row_range(first, count), own, own + dy.cols);
    });
    copy(sums.columns(0, dy.cols), assign(packed(d_gain, 1, dy.cols)));
    copy(sums.columns(dy.cols, dy.cols), assign(packed(d_shift, 1, dy.cols)));
  }

  void gather(const uint32_t* indices, ConstMatrix x, Target y) override {
    tasks_.split(y.matrix.rows, x.cols,
                 [&](size_t first, size_t count) { simd_.gather(indices + first, x, y.row_range(first, count)); });
  }

  void sum_segments(const Segments& segments, ConstMatrix x, Target y) override {
    tasks_.split(segments.count, mean_length(segments) * x.cols, [&](size_t first, size_t count) {
      simd_.sum_segments(segments.offsets + first, x, y.row_range(first, count));
    });
  }

  void segment_softmax(const Segments& segments, const float* x, float* y) override {
    tasks_.split(segments.count, kSlowElement + mean_length(segments),
                 [&](size_t first, size_t count) { simd_.segment_softmax(segments.offsets + first, count, x, y); });
  }

  void attention(const Attention& op) override {
    for_each_head(op, [&](size_t segment, size_t head) { simd_.attention(op, segment, head); });
  }

  void attention_backward(const Attention& op, ConstMatrix d_output, Matrix d_input) override {
    for_each_head(op,
                  [&](size_t segment, size_t head) { simd_.attention_backward(op, segment, head, d_output, d_input); });
  }

  void loss(const Loss& op) override {
    tasks_.split(op.input.rows, op.input.cols * kSlowElement, [&](size_t first, size_t count) {
      ReferenceBackend::loss({op.kind, op.input.row_range(first, count), op.labels + first, op.weights + first,
                              op.scale, op.predictions.row_range(first, count), op.losses + first,
                              op.gradient.row_range(first, count)});
    });
  }

  void sampled_softmax(const SampledSoftmax& op) override {
    tasks_.split(op.users.rows, op.negative_scores.cols,
                 [&](size_t first, size_t count) { simd_.sampled_softmax(op, first, count); });
  }

  void update(const UpdateRule& rule, Matrix values, const float* gradient) override {
    tasks_.split_columns(values.cols, values.rows, [&](size_t first, size_t count) {
      simd_.update(rule, values.columns(first, count), gradient + first);
    });
  }

  void update_rows(const UpdateRule& rule, std::span<float* const> rows, ConstMatrix gradients) override {
    tasks_.split(rows.size(), 4 * gradients.cols, [&](size_t first, size_t count) {
      simd_.update_rows(rule, &rows[first], gradients.row_range(first, count));
    });
  }

  double skip_gram(const SkipGram& op) override {
    partial_sums_.resize(ceil_div(op.count, kTaskWindows));
    tasks_.run_ranges(op.count, kTaskWindows, [&](size_t first, size_t count) {
      partial_sums_[first / kTaskWindows] = simd_.skip_gram(op, first, count);
    });
    return std::accumulate(partial_sums_.begin(), partial_sums_.end(), 0.0);
  }

 private:
  struct KeyRange {
    size_t table;
    size_t first;
    size_t count;
  };

  static size_t mean_length(const Segments& segments) {
    return ceil_div(segments.offsets[segments.count], std::max<size_t>(segments.count, 1));
  }

  // A task has all the heads of its segments, since neighbouring heads may share cache lines.
  template <class Body>
  void for_each_head(const Attention& op, const Body& body) const {
    const size_t length = mean_length(op.segments);
    tasks_.split(op.segments.count, length * length * op.output.cols, [&](size_t first, size_t count) {
      for (size_t segment = first; segment < first + count; ++segment) {
        for (size_t head = 0; head < op.heads; ++head) body(segment, head);
      }
    });
  }

  Tasks tasks_;
  std::string_view isa_;
  const SimdKernels& simd_;
  MatrixProduct product_;
  std::vector<std::vector<const Bag*>> bags_by_table_;
  std::vector<KeyRange> key_ranges_;
  std::vector<double> partial_sums_;
  Buffer<float> column_sums_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(ThreadPool& pool, const InstructionSet& isa) {
  return std::make_unique<CpuBackend>(pool, isa);
}

}  // namespace rectool
