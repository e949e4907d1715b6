#include "kernels/reference/reference_backend.h"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <new>

#include "kernels/random.h"
#include "kernels/reference/formulas.h"
#include "kernels/row_loss.h"

namespace rectool {
namespace {

using formulas::dot;
using formulas::sum;
using formulas::write;

constexpr std::align_val_t kCacheLine{64};

double relu(double x) { return x < 0 ? 0 : x; }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double normal_distribution(double x) { return std::erfc(-x * kInverseRootOfTwo) / 2; }

double slope_at(Activation function, double x) {
  if (function == Activation::kSilu) return sigmoid(x) * (1 + x * sigmoid(-x));
  return normal_distribution(x) + x * kNormalDensityAtZero * std::exp(-x * x / 2);
}

Eigen::MatrixXd to_eigen(ConstMatrix x, bool transpose) {
  Eigen::MatrixXd result(x.rows, x.cols);
  for (Eigen::Index r = 0; r < result.rows(); ++r) {
    for (Eigen::Index c = 0; c < result.cols(); ++c) result(r, c) = x(r, c);
  }
  if (transpose) result.transposeInPlace();
  return result;
}

double broadcast(ConstMatrix x, size_t r, size_t c) {
  return x.data == nullptr ? 1 : x(x.rows == 1 ? 0 : r, x.cols == 1 ? 0 : c);
}

double inverse_deviation(const Normalization& norm, size_t c) {
  return 1 / std::sqrt(double{norm.variance[c]} + Normalization::kEpsilon);
}

// `v` is a weight and its state.
void update_weight(const UpdateRule& rule, double gradient, std::span<double, 3> v) {
  double& w = v[0];
  const double g = gradient * rule.gradient_scale + (rule.kind == OptimizerKind::kFtrl ? 0 : rule.l2 * w);
  switch (rule.kind) {
    case OptimizerKind::kSgd: w -= rule.rate * g; break;
    case OptimizerKind::kMomentum:
      v[1] = rule.beta1 * v[1] - rule.rate * g;
      w += v[1];
      break;
    case OptimizerKind::kAdagrad:
      v[1] += g * g;
      w -= rule.rate * g / (std::sqrt(v[1]) + rule.epsilon);
      break;
    case OptimizerKind::kAdam:
      v[1] = rule.beta1 * v[1] + (1 - rule.beta1) * g;
      v[2] = rule.beta2 * v[2] + (1 - rule.beta2) * g * g;
      w -= rule.rate * v[1] * rule.correction1 / (std::sqrt(v[2] * rule.correction2) + rule.epsilon);
      break;
    case OptimizerKind::kFtrl: {
      // The paper's z sums terms that each had their own rate. A weight that is not zero determines that sum, so z
      // is stored only for those that are. A first weight has paid no penalty, and is kept where the paper's z = 0
      // would erase it. All is multiplied by the rate, which may be 0.
      const double spread = std::sqrt(v[2] + g * g) + rule.epsilon;
      const double penalties = v[2] == 0 ? 0 : rule.l2 * w + std::copysign(rule.l1, w);
      const double scaled_z = w == 0 ? rule.rate * (v[1] + g) : rule.rate * (g - penalties) - spread * w;
      const double z = w == 0 ? v[1] + g : scaled_z * rule.inverse_rate();
      w = -std::copysign(relu(std::abs(scaled_z) - rule.rate * rule.l1), scaled_z) / (spread + rule.rate * rule.l2);
      v[1] = w == 0 ? z : 0;
      v[2] += g * g;
      break;
    }
  }
}

double skip_gram_tile(const SkipGram& op, size_t at, size_t first_input, size_t first_output) {
  const size_t inputs = std::min(SkipGram::kTileInputs, op.contexts(at) - first_input);
  const size_t outputs = std::min(SkipGram::kTileOutputs, 1 + op.negatives - first_output);
  const auto input = [&](size_t i) { return op.inputs[op.context(at, first_input + i)]; };
  const auto output = [&](size_t o) { return op.outputs[op.target(at, op.place_of(at), first_output + o)]; };
  double loss = 0;
  std::array<std::array<double, SkipGram::kTileOutputs>, SkipGram::kTileInputs> steps{};
  for (size_t i = 0; i < inputs; ++i) {
    for (size_t o = 0; o < outputs; ++o) {
      const double sign = op.sign(at, op.place_of(at), first_output + o);
      const double margin = sign * sum(op.dim, [&](size_t c) { return double{input(i)[c]} * output(o)[c]; });
      steps[i][o] = op.rate(at) * sign * sigmoid(-margin);
      loss += sign * sign * (relu(-margin) + std::log1p(std::exp(-std::abs(margin))));
    }
  }
  for (size_t c = 0; c < op.dim; ++c) {
    std::array<double, SkipGram::kTileOutputs> moves{};
    for (size_t i = 0; i < inputs; ++i) {
      for (size_t o = 0; o < outputs; ++o) moves[o] += steps[i][o] * input(i)[c];
      input(i)[c] += static_cast<float>(sum(outputs, [&](size_t o) { return steps[i][o] * output(o)[c]; }));
    }
    for (size_t o = 0; o < outputs; ++o) output(o)[c] += static_cast<float>(moves[o]);
  }
  return loss;
}

}  // namespace

Memory ReferenceBackend::allocate(size_t bytes) {
  return {std::memset(::operator new(bytes, kCacheLine), 0, bytes),
          [](void* memory) { ::operator delete(memory, kCacheLine); }};
}

void ReferenceBackend::upload(const void* host, void* device, size_t bytes) {
  std::copy_n(static_cast<const std::byte*>(host), bytes, static_cast<std::byte*>(device));
}

void ReferenceBackend::start_download(ConstMatrix device, float* packed_host) {
  for (size_t r = 0; r < device.rows; ++r) std::copy_n(device.row(r), device.cols, packed_host + r * device.cols);
}

void ReferenceBackend::zero(Matrix out) {
  for (size_t r = 0; r < out.rows; ++r) std::fill_n(out.row(r), out.cols, 0.0F);
}

void ReferenceBackend::gemm(const Gemm& op) {
  const Eigen::MatrixXd product = to_eigen(op.a, op.transpose_a) * to_eigen(op.b, op.transpose_b);
  write(assign(op.out.matrix), [&](size_t r, size_t c) {
    double value = product(static_cast<Eigen::Index>(r), static_cast<Eigen::Index>(c));
    if (op.out.accumulate) value += op.out.matrix(r, c);
    if (op.bias != nullptr) value += op.bias[c];
    return op.relu ? relu(value) : value;
  });
}

void ReferenceBackend::multiply(const Product& op) {
  const size_t summed_rows = op.out.matrix.rows == 1 ? std::max(op.a.rows, op.b.rows) : 1;
  const size_t summed_cols = op.out.matrix.cols == 1 ? std::max(op.a.cols, op.b.cols) : 1;
  write(op.out, [&](size_t r, size_t c) {
    return op.scale * sum(summed_rows, [&](size_t i) {
             return sum(summed_cols,
                        [&](size_t j) { return broadcast(op.a, r + i, c + j) * broadcast(op.b, r + i, c + j); });
           });
  });
}

double ReferenceBackend::sum_squares(ConstMatrix x) {
  return sum(x.rows, [&](size_t r) { return sum(x.cols, [&](size_t c) { return x(r, c) * x(r, c); }); });
}

void ReferenceBackend::activate(Activation function, ConstMatrix x, Matrix y) {
  double normalizer = 0;
  write(assign(y), [&](size_t r, size_t c) {
    if (function == Activation::kRelu) return relu(x(r, c));
    if (function == Activation::kSigmoid) return sigmoid(x(r, c));
    if (function == Activation::kTanh) return std::tanh(double{x(r, c)});
    if (function == Activation::kInverseRoot) return 1 / std::sqrt(double{x(r, c)} + kRootEpsilon);
    if (function == Activation::kGelu) return x(r, c) * normal_distribution(x(r, c));
    if (function == Activation::kSilu) return x(r, c) * sigmoid(x(r, c));
    if (c == 0) normalizer = log_sum_exp(x.row(r), x.cols);
    return std::exp(x(r, c) - normalizer);
  });
}

void ReferenceBackend::activate_backward(Activation function, ConstMatrix y, ConstMatrix dy, Target dx) {
  double expected = 0;
  write(dx, [&](size_t r, size_t c) {
    const double out = y(r, c);
    const double gradient = dy(r, c);
    if (gradient_needs_input(function)) return gradient * slope_at(function, y(r, c));
    if (function == Activation::kRelu) return out > 0 ? gradient : 0;
    if (function == Activation::kSigmoid) return gradient * out * (1 - out);
    if (function == Activation::kTanh) return gradient * (1 - out * out);
    if (function == Activation::kInverseRoot) return -gradient * out * out * out / 2;
    if (c == 0) expected = dot(y.row(r), dy.row(r), y.cols);
    return out * (gradient - expected);
  });
}

void ReferenceBackend::dropout(const DropoutMask& mask, ConstMatrix x, Target y) {
  const auto threshold = static_cast<uint32_t>(mask.rate * kDropoutRange);
  write(y, [&](size_t r, size_t c) {
    const bool kept = dropout_draw(dropout_row_seed(mask.seed, mask.positions[r]), c) >= threshold;
    return x(r, c) * (kept ? 1 / (1.0 - mask.rate) : 0);
  });
}

void ReferenceBackend::embed(std::span<const Bag> bags, Matrix y) {
  zero(y);
  for (const Bag& bag : bags) {
    write(add_to(y.columns(bag.column, bag.rows.cols)), [&](size_t r, size_t c) {
      return sum(bag.start(r + 1) - bag.start(r), [&](size_t i) {
        const size_t entry = bag.start(r) + i;
        return double{bag.factor(r, entry)} * bag.rows(bag.indices[entry], c);
      });
    });
  }
}

void ReferenceBackend::embed_backward(std::span<const Bag> bags, ConstMatrix dy) {
  for (const Bag& bag : bags) {
    for (size_t r = 0; r < dy.rows; ++r) {
      for (size_t entry = bag.start(r); entry < bag.start(r + 1); ++entry) {
        write(add_to(bag.gradients.row_range(bag.indices[entry], 1)),
              [&](size_t, size_t c) { return double{bag.factor(r, entry)} * dy(r, bag.column + c); });
      }
    }
  }
}

void ReferenceBackend::fm(size_t dim, ConstMatrix x, Matrix y) {
  write(assign(y), [&](size_t r, size_t) {
    return sum(x.cols / dim,
               [&](size_t i) { return sum(i, [&](size_t j) { return dot(&x(r, i * dim), &x(r, j * dim), dim); }); });
  });
}

void ReferenceBackend::fm_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) {
  write(dx, [&](size_t r, size_t c) {
    return dy(r, 0) * (sum(x.cols / dim, [&](size_t j) { return x(r, j * dim + c % dim); }) - x(r, c));
  });
}

void ReferenceBackend::pairwise_dots(size_t dim, ConstMatrix x, Matrix y) {
  const size_t fields = x.cols / dim;
  for (size_t r = 0; r < x.rows; ++r) {
    for (size_t i = 0; i < fields; ++i) {
      for (size_t j = i + 1; j < fields; ++j) {
        y(r, pair_index(i, j, fields)) = static_cast<float>(dot(&x(r, i * dim), &x(r, j * dim), dim));
      }
    }
  }
}

void ReferenceBackend::pairwise_dots_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) {
  const size_t fields = x.cols / dim;
  write(dx, [&](size_t r, size_t c) {
    const size_t i = c / dim;
    return sum(fields, [&](size_t j) {
      return j == i ? 0 : double{dy(r, pair_index(std::min(i, j), std::max(i, j), fields))} * x(r, j * dim + c % dim);
    });
  });
}

void ReferenceBackend::transpose_fields(const FieldTranspose& op, ConstMatrix x, Target y) {
  write(y, [&](size_t r, size_t c) { return x(r, op.source(c)); });
}

void ReferenceBackend::moments(ConstMatrix x, float* mean, float* variance) {
  const auto rows = static_cast<double>(x.rows);
  for (size_t c = 0; c < x.cols; ++c) {
    const double average = sum(x.rows, [&](size_t r) { return x(r, c); }) / rows;
    mean[c] = static_cast<float>(average);
    variance[c] = static_cast<float>(sum(x.rows, [&](size_t r) { return std::pow(x(r, c) - average, 2); }) / rows);
  }
}

void ReferenceBackend::normalize(const Normalization& norm, ConstMatrix x, Matrix y) {
  write(assign(y), [&](size_t r, size_t c) {
    return norm.gain[c] * (x(r, c) - norm.mean[c]) * inverse_deviation(norm, c) + norm.shift[c];
  });
}

void ReferenceBackend::normalize_backward(const Normalization& norm, ConstMatrix x, ConstMatrix dy, Target dx,
                                          float* d_gain, float* d_shift) {
  const auto standard = [&](size_t r, size_t c) { return (x(r, c) - norm.mean[c]) * inverse_deviation(norm, c); };
  for (size_t c = 0; c < x.cols; ++c) {
    d_gain[c] = static_cast<float>(sum(x.rows, [&](size_t r) { return dy(r, c) * standard(r, c); }));
    d_shift[c] = static_cast<float>(sum(x.rows, [&](size_t r) { return dy(r, c); }));
  }
  write(dx, [&](size_t r, size_t c) {
    const double through_moments = (d_shift[c] + standard(r, c) * d_gain[c]) / static_cast<double>(x.rows);
    return norm.gain[c] * inverse_deviation(norm, c) * (dy(r, c) - through_moments);
  });
}

void ReferenceBackend::loss(const Loss& op) {
  for (size_t r = 0; r < op.input.rows; ++r) take_row_loss(op, r);
}

void ReferenceBackend::sampled_softmax(const SampledSoftmax& op) {
  const size_t negatives = op.negative_scores.cols;
  for (size_t r = 0; r < op.users.rows; ++r) {
    std::vector<float> scores(op.negative_scores.row(r), op.negative_scores.row(r) + negatives);
    for (size_t i = op.masked.offsets[r]; i < op.masked.offsets[r + 1]; ++i) scores[op.masked.values[i]] = -INFINITY;
    const size_t first = op.own.offsets[r];
    const size_t count = op.own.offsets[r + 1] - first;
    for (size_t i = first; i < first + count; ++i) {
      const double product = dot(op.users.row(r), op.items.row(op.own.values[i]), op.users.cols);
      scores.push_back(static_cast<float>(op.own_scores[i] + product));
    }
    const double log_sum = log_sum_exp(scores.data(), scores.size());
    const double weight = sum(count, [&](size_t i) { return double{op.target_weights[first + i]}; });
    const auto share = [&](size_t i) { return static_cast<float>(weight * std::exp(scores[i] - log_sum)); };
    double loss = weight * log_sum;
    for (size_t i = 0; i < negatives; ++i) op.negative_scores(r, i) = share(i);
    for (size_t i = 0; i < count; ++i) {
      op.own_scores[first + i] = share(negatives + i) - op.target_weights[first + i];
      loss -= double{op.target_weights[first + i]} * scores[negatives + i];
    }
    op.losses[r] = static_cast<float>(loss);
  }
}

void ReferenceBackend::update(const UpdateRule& rule, Matrix values, const float* gradient) {
  for (size_t c = 0; c < values.cols; ++c) {
    std::array<double, 3> column{};
    for (size_t r = 0; r < values.rows; ++r) column[r] = values(r, c);
    update_weight(rule, gradient[c], column);
    for (size_t r = 0; r < values.rows; ++r) values(r, c) = static_cast<float>(column[r]);
  }
}

void ReferenceBackend::update_rows(const UpdateRule& rule, std::span<float* const> rows, ConstMatrix gradients) {
  for (size_t i = 0; i < rows.size(); ++i) {
    update(rule, packed(rows[i], 1 + state_size(rule.kind), gradients.cols), gradients.row(i));
  }
}

double ReferenceBackend::skip_gram(const SkipGram& op) {
  double loss = 0;
  for (size_t place = 0; place < op.places(); ++place) {
    for (size_t at = place; at < op.count; at += op.places()) {
      for (size_t output = 0; output <= op.negatives; output += SkipGram::kTileOutputs) {
        for (size_t input = 0; input < op.contexts(at); input += SkipGram::kTileInputs)
          loss += skip_gram_tile(op, at, input, output);
      }
    }
  }
  return loss;
}

}  // namespace rectool
