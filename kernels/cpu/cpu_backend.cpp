#include "kernels/cpu/cpu_backend.h"

#include <algorithm>
#include <numeric>

#include "kernels/cpu/matrix_product.h"
#include "kernels/reference/reference_backend.h"

namespace rectool {
namespace {

// This is what a transcendental function costs, in element-wise operations.
constexpr size_t kSlowElement = 64;
constexpr size_t kTaskPlaces = 128;
constexpr size_t kStrands = 8;

template <class T>
View<T> rows_unless_broadcast(View<T> x, size_t first, size_t count) {
  return x.rows <= 1 ? x : x.row_range(first, count);
}

template <class T>
View<T> columns_unless_broadcast(View<T> x, size_t first, size_t count) {
  return x.cols <= 1 ? x : x.columns(first, count);
}

// Gives one range of memory that covers a matrix of each bag.
template <class T>
ConstMatrix memory_of(std::span<const Bag> bags, View<T> Bag::*member) {
  const float* first = nullptr;
  const float* end = nullptr;
  for (const Bag& bag : bags) {
    const ConstMatrix matrix = bag.*member;
    if (matrix.rows == 0) continue;
    first = first == nullptr ? matrix.data : std::min(first, matrix.data, std::less());
    end = std::max(end, matrix.row(matrix.rows - 1) + matrix.cols, std::less());
  }
  return packed(first, 1, end - first);
}

ConstMatrix vector_of(const float* values, size_t count) { return packed(values, 1, count); }
ConstMatrix column_of(const float* values, size_t count) { return packed(values, count, 1); }

// An operation either joins the queue, with the memory that it touches, or runs at once, after all that is in the
// queue. Memory and the few operations dominated by exp and log are the reference's.
class CpuBackend final : public ReferenceBackend {
 public:
  CpuBackend(ThreadPool& pool, const InstructionSet& isa)
      : tasks_(pool), queue_(tasks_), isa_(isa.name), simd_(*isa.kernels), product_(*this, queue_, simd_) {}

  std::string name() const override { return std::string(isa_); }

  // A buffer that grows frees its old memory, which the queue may still need.
  Memory allocate(size_t bytes) override {
    queue_.run();
    return ReferenceBackend::allocate(bytes);
  }

  void upload(const void* host, void* device, size_t bytes) override {
    queue_.run();
    ReferenceBackend::upload(host, device, bytes);
  }

  void start_download(ConstMatrix device, float* packed_host) override {
    queue_.run();
    ReferenceBackend::start_download(device, packed_host);
  }

  void run_together(const std::function<void()>& call_all) override { queue_.collect(call_all); }

  void zero(Matrix out) override {
    if (out.rows == 1) {
      queue_.add_ranges(out.cols, Tasks::columns_per_task(1), {writes_all(out)},
                        [this, out](size_t first, size_t count) { ReferenceBackend::zero(out.columns(first, count)); });
    } else {
      queue_.add_rows(out.rows, out.cols, {writes_rows(out)},
                      [this, out](size_t first, size_t count) { ReferenceBackend::zero(out.row_range(first, count)); });
    }
  }

  void gemm(const Gemm& op) override { product_(op); }

  void multiply(const Product& op) override {
    const Matrix out = op.out.matrix;
    if (out.rows == 1) {
      queue_.add_ranges(
          out.cols, Tasks::columns_per_task(std::max(op.a.rows, op.b.rows)),
          {reads_all(op.a), reads_all(op.b), writes_all(out)}, [this, op](size_t first, size_t count) {
            if (count == op.out.matrix.cols) return simd_.multiply(op);
            simd_.multiply({columns_unless_broadcast(op.a, first, count), columns_unless_broadcast(op.b, first, count),
                            op.out.columns(first, count), op.scale});
          });
    } else {
      queue_.add_rows(
          out.rows, std::max({op.a.cols, op.b.cols, out.cols}), {reads_rows(op.a), reads_rows(op.b), writes_rows(out)},
          [this, op](size_t first, size_t count) {
            simd_.multiply({rows_unless_broadcast(op.a, first, count), rows_unless_broadcast(op.b, first, count),
                            op.out.row_range(first, count), op.scale});
          });
    }
  }

  double sum_squares(ConstMatrix x) override {
    constexpr size_t kPart = 4 * Tasks::kElements;
    partial_sums_.resize(ceil_div(x.cols, kPart));
    run_now(x.cols, kPart, [&](size_t first, size_t count) {
      partial_sums_[first / kPart] = simd_.sum_squares(x.columns(first, count));
    });
    return std::accumulate(partial_sums_.begin(), partial_sums_.end(), 0.0);
  }

  void activate(Activation function, ConstMatrix x, Matrix y) override {
    const bool is_quick = function == Activation::kRelu || gradient_needs_input(function);
    add_mapping(x, assign(y), is_quick ? x.cols : x.cols * kSlowElement, [this, function](ConstMatrix from, Target to) {
      if (function == Activation::kRelu) return simd_.relu(from, to.matrix);
      if (gradient_needs_input(function)) return simd_.smooth_activate(function, from, to.matrix);
      ReferenceBackend::activate(function, from, to.matrix);
    });
  }

  void activate_backward(Activation function, ConstMatrix y, ConstMatrix dy, Target dx) override {
    add_mapping(y, dy, dx, y.cols, [this, function](ConstMatrix out, ConstMatrix gradient, Target to) {
      if (function == Activation::kRelu) return simd_.relu_backward(out, gradient, to);
      if (gradient_needs_input(function)) return simd_.smooth_activate_backward(function, out, gradient, to);
      ReferenceBackend::activate_backward(function, out, gradient, to);
    });
  }

  void dropout(const DropoutMask& mask, ConstMatrix x, Target y) override {
    queue_.add_rows(x.rows, x.cols, {reads_rows(x), writes_rows(y.matrix)}, [=, this](size_t first, size_t count) {
      simd_.dropout({mask.rate, mask.seed, mask.positions + first}, x.row_range(first, count),
                    y.row_range(first, count));
    });
  }

  void embed(std::span<const Bag> given, Matrix y) override {
    // Each bag has a fixed cost in every block.
    constexpr size_t kBestBlock = 64;
    const std::span<const Bag> bags = keep(given);
    const auto body = [=, this](size_t first, size_t count) {
      ReferenceBackend::zero(y.row_range(first, count));
      for (const Bag& bag : bags) simd_.embed(bag, first, y.row_range(first, count));
    };
    queue_.add_rows(y.rows, std::max(y.cols, 4 * bags.size()), {reads_all(memory_of(bags, &Bag::rows)), writes_rows(y)},
                    body, kBestBlock);
  }

  // A task has some keys of one table, so no two threads add to the same row. A table that has more than a thread's
  // share of the bags is several tasks, each of which looks at all its entries.
  void embed_backward(std::span<const Bag> given, ConstMatrix dy) override {
    const std::span<Bag> bags = keep(given);
    if (!std::ranges::is_sorted(bags, {}, &Bag::table)) std::ranges::stable_sort(bags, {}, &Bag::table);
    key_ranges_.clear();
    for (auto group = bags.begin(); group != bags.end();) {
      const auto end = std::ranges::upper_bound(group, bags.end(), group->table, {}, &Bag::table);
      const size_t rows = group->rows.rows;
      const size_t parts = ceil_div(tasks_.threads() * (end - group), bags.size());
      for (size_t keys = ceil_div(rows, parts), first = 0; first < rows; first += keys)
        key_ranges_.push_back({{group, end}, first, keys});
      group = end;
    }
    const std::span<const KeyRange> ranges = keep<KeyRange>(key_ranges_);
    queue_.add_ranges(ranges.size(), 1, {reads_all(dy), writes_all(memory_of(bags, &Bag::gradients))},
                      [=, this](size_t task, size_t /*count*/) {
                        for (const Bag& bag : ranges[task].bags)
                          simd_.embed_backward(bag, dy, ranges[task].first, ranges[task].count);
                      });
  }

  void fm(size_t dim, ConstMatrix x, Matrix y) override {
    add_mapping(x, assign(y), x.cols, [this, dim](ConstMatrix from, Target to) { simd_.fm(dim, from, to.matrix); });
  }

  void fm_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) override {
    add_mapping(x, dy, dx, x.cols, [this, dim](auto... blocks) { simd_.fm_backward(dim, blocks...); });
  }

  void pairwise_dots(size_t dim, ConstMatrix x, Matrix y) override {
    add_mapping(x, assign(y), y.cols * dim,
                [this, dim](ConstMatrix from, Target to) { simd_.pairwise_dots(dim, from, to.matrix); });
  }

  void pairwise_dots_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) override {
    add_mapping(x, dy, dx, dy.cols * dim,
                [this, dim](auto... blocks) { simd_.pairwise_dots_backward(dim, blocks...); });
  }

  void transpose_fields(const FieldTranspose& op, ConstMatrix x, Target y) override {
    add_mapping(x, y, x.cols, [this, op](ConstMatrix from, Target to) { simd_.transpose_fields(op, from, to); });
  }

  void moments(ConstMatrix x, float* mean, float* variance) override {
    run_now(x.cols, Tasks::columns_per_task(x.rows), [&](size_t first, size_t count) {
      simd_.moments(x.columns(first, count), mean + first, variance + first);
    });
  }

  void normalize(const Normalization& norm, ConstMatrix x, Matrix y) override {
    const auto reads = [&](const float* values) { return reads_all(vector_of(values, x.cols)); };
    queue_.add_rows(
        x.rows, x.cols,
        {reads_rows(x), reads(norm.mean), reads(norm.variance), reads(norm.gain), reads(norm.shift), writes_rows(y)},
        [=, this](size_t first, size_t count) {
          simd_.normalize(norm, x.row_range(first, count), y.row_range(first, count));
        });
  }

  void normalize_backward(const Normalization& norm, ConstMatrix x, ConstMatrix dy, Target dx, float* d_gain,
                          float* d_shift) override {
    run_now(x.cols, Tasks::columns_per_task(x.rows), [&](size_t first, size_t count) {
      simd_.normalize_backward(norm.from(first), x.columns(first, count), dy.columns(first, count),
                               dx.columns(first, count), d_gain + first, d_shift + first);
    });
  }

  void layer_norm(const LayerNorm& op, Matrix y) override {
    queue_.add_rows(y.rows, y.cols,
                    {reads_rows(op.x), reads_all(vector_of(op.gain, y.cols)), reads_all(vector_of(op.shift, y.cols)),
                     writes_rows(y)},
                    [=, this](size_t first, size_t count) {
                      simd_.layer_norm({op.x.row_range(first, count), op.gain, op.shift}, y.row_range(first, count));
                    });
  }

  // Each task sums its own rows for the gain and the shift. The tasks do not depend on the number of threads.
  void layer_norm_backward(const LayerNorm& op, ConstMatrix dy, Target dx, float* d_gain, float* d_shift) override {
    constexpr size_t kTaskRows = 128;
    const size_t parts = ceil_div(dy.rows, kTaskRows);
    queue_.collect([&] {
      const Matrix sums = packed(queue_.scratch(parts * 2 * dy.cols), parts, 2 * dy.cols);
      const auto body = [=, this](size_t first, size_t count) {
        float* const own = sums.row(first / kTaskRows);
        simd_.layer_norm_backward({op.x.row_range(first, count), op.gain}, dy.row_range(first, count),
                                  dx.row_range(first, count), own, own + dy.cols);
      };
      queue_.add_ranges(dy.rows, kTaskRows,
                        {reads_all(op.x), reads_all(vector_of(op.gain, dy.cols)), reads_all(dy), writes_all(dx.matrix),
                         writes_all(sums)},
                        body);
      copy(sums.columns(0, dy.cols), assign(packed(d_gain, 1, dy.cols)));
      copy(sums.columns(dy.cols, dy.cols), assign(packed(d_shift, 1, dy.cols)));
    });
  }

  void gather(const uint32_t* indices, ConstMatrix x, Target y) override {
    queue_.add_rows(
        y.matrix.rows, x.cols, {reads_all(x), writes_rows(y.matrix)},
        [=, this](size_t first, size_t count) { simd_.gather(indices + first, x, y.row_range(first, count)); });
  }

  void sum_segments(const Segments& segments, ConstMatrix x, Target y) override {
    queue_.add_rows(segments.count, mean_length(segments) * x.cols, {reads_all(x), writes_rows(y.matrix)},
                    [=, this](size_t first, size_t count) {
                      simd_.sum_segments(segments.offsets + first, x, y.row_range(first, count));
                    });
  }

  void segment_softmax(const Segments& segments, const float* x, float* y) override {
    run_now(segments.count, Tasks::items_per_task(kSlowElement + mean_length(segments)),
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
    const size_t rows = op.input.rows;
    queue_.add_rows(rows, op.input.cols * kSlowElement,
                    {reads_rows(op.input), writes_rows(op.predictions), writes_rows(column_of(op.losses, rows)),
                     writes_rows(op.gradient)},
                    [this, op](size_t first, size_t count) {
                      ReferenceBackend::loss({op.kind, op.input.row_range(first, count), op.labels + first,
                                              op.weights + first, op.scale, op.predictions.row_range(first, count),
                                              op.losses + first, op.gradient.row_range(first, count)});
                    });
  }

  void sampled_softmax(const SampledSoftmax& op) override {
    run_now(op.users.rows, Tasks::items_per_task(op.negative_scores.cols),
            [&](size_t first, size_t count) { simd_.sampled_softmax(op, first, count); });
  }

  void update(const UpdateRule& rule, Matrix values, const float* gradient) override {
    run_now(values.cols, Tasks::columns_per_task(values.rows),
            [&](size_t first, size_t count) { simd_.update(rule, values.columns(first, count), gradient + first); });
  }

  void update_rows(const UpdateRule& rule, std::span<float* const> rows, ConstMatrix gradients) override {
    run_now(rows.size(), Tasks::items_per_task(4 * gradients.cols), [&](size_t first, size_t count) {
      simd_.update_rows(rule, &rows[first], gradients.row_range(first, count));
    });
  }

  double skip_gram(const SkipGram& op) override {
    // Copies of the contexts' rows cost a thread a tenth of its time, which two threads do not win back.
    const bool copies_contexts = tasks_.threads() > 2;
    partial_sums_.resize(ceil_div(op.places(), kTaskPlaces));
    run_now(op.places(), kTaskPlaces, [&](size_t first, size_t count) {
      partial_sums_[first / kTaskPlaces] = simd_.skip_gram(op, first, count, copies_contexts);
    });
    return std::accumulate(partial_sums_.begin(), partial_sums_.end(), 0.0);
  }

  size_t skip_gram_strands() const override { return kStrands; }

 private:
  // Some keys of a table, and the table's bags.
  struct KeyRange {
    std::span<const Bag> bags;
    size_t first;
    size_t count;
  };

  static size_t mean_length(const Segments& segments) {
    return ceil_div(segments.offsets[segments.count], std::max<size_t>(segments.count, 1));
  }

  template <class Body>
  void run_now(size_t items, size_t per_task, const Body& body) {
    queue_.run();
    tasks_.run_ranges(items, per_task, body);
  }

  // These two add an operation that makes each row of `y` from the same row of its inputs. `kernel` gets blocks of
  // each.
  template <class Kernel>
  void add_mapping(ConstMatrix x, Target y, size_t cost, const Kernel& kernel) {
    queue_.add_rows(x.rows, cost, {reads_rows(x), writes_rows(y.matrix)},
                    [=](size_t first, size_t count) { kernel(x.row_range(first, count), y.row_range(first, count)); });
  }
  template <class Kernel>
  void add_mapping(ConstMatrix a, ConstMatrix b, Target y, size_t cost, const Kernel& kernel) {
    queue_.add_rows(a.rows, cost, {reads_rows(a), reads_rows(b), writes_rows(y.matrix)},
                    [=](size_t first, size_t count) {
                      kernel(a.row_range(first, count), b.row_range(first, count), y.row_range(first, count));
                    });
  }

  // The copy lasts until the next operation that is added has run.
  template <class T>
  std::span<T> keep(std::span<const T> values) {
    const std::span<T> kept = queue_.allocate<T>(values.size());
    std::uninitialized_copy(values.begin(), values.end(), kept.begin());
    return kept;
  }

  // A task has all the heads of its segments, since neighbouring heads may share cache lines.
  template <class Body>
  void for_each_head(const Attention& op, const Body& body) {
    const size_t length = mean_length(op.segments);
    run_now(op.segments.count, Tasks::items_per_task(length * length * op.output.cols),
            [&](size_t first, size_t count) {
              for (size_t segment = first; segment < first + count; ++segment) {
                for (size_t head = 0; head < op.heads; ++head) body(segment, head);
              }
            });
  }

  Tasks tasks_;
  OperationQueue queue_;
  std::string_view isa_;
  const SimdKernels& simd_;
  MatrixProduct product_;
  std::vector<KeyRange> key_ranges_;
  std::vector<double> partial_sums_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(ThreadPool& pool, const InstructionSet& isa) {
  return std::make_unique<CpuBackend>(pool, isa);
}

}  // namespace rectool
