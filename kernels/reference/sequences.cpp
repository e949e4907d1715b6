// The reference's operations on sequences, and the layer normalization that goes with them.
#include <algorithm>
#include <cmath>

#include "kernels/reference/formulas.h"
#include "kernels/reference/reference_backend.h"
#include "kernels/row_loss.h"

namespace rectool {
namespace {

using formulas::dot;
using formulas::sum;
using formulas::write;

class StandardRow {
 public:
  StandardRow(ConstMatrix x, size_t row) : values_(x.row(row)) {
    const auto count = static_cast<double>(x.cols);
    mean_ = sum(x.cols, [&](size_t c) { return values_[c]; }) / count;
    const double variance = sum(x.cols, [&](size_t c) { return std::pow(values_[c] - mean_, 2); }) / count;
    deviation_ = std::sqrt(variance + Normalization::kEpsilon);
  }

  double operator[](size_t column) const { return (values_[column] - mean_) / deviation_; }
  double deviation() const { return deviation_; }

 private:
  const float* values_;
  double mean_;
  double deviation_;
};

// Calls visit(head, row, other, weight) for each row and each row that it attends to.
template <class Visit>
void for_each_weight(const Attention& op, const Visit& visit) {
  for (size_t head = 0; head < op.heads; ++head) {
    const ConstMatrix queries = op.part(op.input, Attention::kQueries, head);
    const ConstMatrix keys = op.part(op.input, Attention::kKeys, head);
    for (size_t row = 0; row < op.output.rows; ++row) {
      const uint32_t* const bounds = op.segments.offsets + op.segments.owners[row];
      std::vector<float> scores;
      for (size_t other = bounds[0]; other < (op.causal ? row + 1 : bounds[1]); ++other)
        scores.push_back(static_cast<float>(op.scale * dot(queries.row(row), keys.row(other), keys.cols)));
      const double normalizer = log_sum_exp(scores.data(), scores.size());
      for (size_t i = 0; i < scores.size(); ++i) visit(head, row, bounds[0] + i, std::exp(scores[i] - normalizer));
    }
  }
}

void add_multiple(double factor, const float* from, Matrix to, size_t row) {
  write(add_to(to.row_range(row, 1)), [&](size_t, size_t c) { return factor * from[c]; });
}

}  // namespace

void ReferenceBackend::layer_norm(const LayerNorm& op, Matrix y) {
  for (size_t r = 0; r < y.rows; ++r) {
    const StandardRow standard(op.x, r);
    write(assign(y.row_range(r, 1)), [&](size_t, size_t c) { return op.gain[c] * standard[c] + op.shift[c]; });
  }
}

void ReferenceBackend::layer_norm_backward(const LayerNorm& op, ConstMatrix dy, Target dx, float* d_gain,
                                           float* d_shift) {
  std::vector<StandardRow> standard;
  for (size_t r = 0; r < dy.rows; ++r) standard.emplace_back(op.x, r);
  for (size_t c = 0; c < dy.cols; ++c) {
    d_gain[c] = static_cast<float>(sum(dy.rows, [&](size_t r) { return dy(r, c) * standard[r][c]; }));
    d_shift[c] = static_cast<float>(sum(dy.rows, [&](size_t r) { return dy(r, c); }));
  }
  for (size_t r = 0; r < dy.rows; ++r) {
    const auto d_standard = [&](size_t c) { return double{dy(r, c)} * op.gain[c]; };
    const double d_mean = sum(dy.cols, d_standard);
    const double d_spread = sum(dy.cols, [&](size_t c) { return d_standard(c) * standard[r][c]; });
    write(dx.row_range(r, 1), [&](size_t, size_t c) {
      const double through_moments = (d_mean + standard[r][c] * d_spread) / static_cast<double>(dy.cols);
      return (d_standard(c) - through_moments) / standard[r].deviation();
    });
  }
}

void ReferenceBackend::gather(const uint32_t* indices, ConstMatrix x, Target y) {
  write(y, [&](size_t r, size_t c) { return indices[r] == kNoRow ? 0 : x(indices[r], c); });
}

void ReferenceBackend::sum_segments(const Segments& segments, ConstMatrix x, Target y) {
  write(y, [&](size_t r, size_t c) {
    const size_t first = segments.offsets[r];
    return sum(segments.offsets[r + 1] - first, [&](size_t i) { return x(first + i, c); });
  });
}

void ReferenceBackend::segment_softmax(const Segments& segments, const float* x, float* y) {
  for (size_t segment = 0; segment < segments.count; ++segment) {
    const size_t first = segments.offsets[segment];
    const size_t count = segments.offsets[segment + 1] - first;
    if (count > 0)
      ReferenceBackend::activate(Activation::kSoftmax, packed(x + first, 1, count), packed(y + first, 1, count));
  }
}

void ReferenceBackend::attention(const Attention& op) {
  ReferenceBackend::zero(op.output);
  for_each_weight(op, [&](size_t head, size_t row, size_t other, double weight) {
    add_multiple(weight, op.part(op.input, Attention::kValues, head).row(other),
                 op.output.columns(head * op.head_dim(), op.head_dim()), row);
  });
}

void ReferenceBackend::attention_backward(const Attention& op, ConstMatrix d_output, Matrix d_input) {
  using enum Attention::Part;
  ReferenceBackend::zero(d_input);
  const size_t dim = op.head_dim();
  for_each_weight(op, [&](size_t head, size_t row, size_t other, double weight) {
    const float* const gradient = &d_output(row, head * dim);
    const double d_weight = dot(gradient, op.part(op.input, kValues, head).row(other), dim);
    const double d_product = op.scale * weight * (d_weight - dot(gradient, &op.output(row, head * dim), dim));
    add_multiple(weight, gradient, op.part(d_input, kValues, head), other);
    add_multiple(d_product, op.part(op.input, kKeys, head).row(other), op.part(d_input, kQueries, head), row);
    add_multiple(d_product, op.part(op.input, kQueries, head).row(row), op.part(d_input, kKeys, head), other);
  });
}

}  // namespace rectool
