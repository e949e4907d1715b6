#include "core/model/operators.h"

#include <algorithm>

#include "core/model/sequence_operators.h"
#include "core/model/workspace.h"
#include "kernels/random.h"

namespace rectool {
namespace {

std::vector<Bag> bags_of(const EmbedOp& op, Workspace& work) {
  std::vector<Bag> bags;
  bags.reserve(op.lookups.size());
  for (const EmbedOp::Lookup& lookup : op.lookups) {
    Bag& bag = bags.emplace_back(work.bag(lookup.slot, lookup.table));
    bag.mean = op.mean;
    if (work.sequence_of(op.output) != nullptr) bag.offsets = nullptr;
    bag.rows = bag.rows.columns(lookup.table_column, op.dim);
    bag.gradients = bag.gradients.columns(lookup.table_column, op.dim);
    bag.column = lookup.output_column;
  }
  return bags;
}

void forward(const EmbedOp& op, Workspace& work) {
  if (work.lacks_entries(op.output)) return work.backend().zero(work.value(op.output));
  work.backend().embed(bags_of(op, work), work.value(op.output));
}

void backward(const EmbedOp& op, Workspace& work) {
  if (!work.lacks_entries(op.output)) work.backend().embed_backward(bags_of(op, work), work.gradient(op.output));
}

std::vector<Bag> bags_of(const EmbedNumbersOp& op, Workspace& work) {
  std::vector<Bag> bags;
  for (const EmbedNumbersOp::Lookup& lookup : op.lookups) {
    Bag& bag = bags.emplace_back(work.nearest_edges(lookup.quantile_column));
    bag.rows = work.value(lookup.vectors);
    bag.gradients = work.gradient(lookup.vectors);
    bag.column = lookup.output_column;
  }
  return bags;
}

void forward(const EmbedNumbersOp& op, Workspace& work) {
  work.backend().embed(bags_of(op, work), work.value(op.output));
}

void backward(const EmbedNumbersOp& op, Workspace& work) {
  for (const EmbedNumbersOp::Lookup& lookup : op.lookups) work.backend().zero(work.gradient(lookup.vectors));
  work.backend().embed_backward(bags_of(op, work), work.gradient(op.output));
}

// Gives bags with the same entries, whose factors are squared and whose rows and gradients are one scratch matrix.
std::vector<Bag> bags_over_scratch(const EmbedOp& op, Workspace& work) {
  std::vector<Bag> bags = bags_of(op, work);
  size_t keys = 0;
  for (const Bag& bag : bags) keys += bag.rows.rows;
  const Matrix scratch = work.scratch(keys, op.dim);
  size_t first = 0;
  for (size_t i = 0; i < bags.size(); ++i) {
    bags[i].gradients = scratch.row_range(first, bags[i].rows.rows);
    bags[i].rows = bags[i].gradients;
    bags[i].values = work.squared_factors(op.lookups[i].slot);
    first += bags[i].rows.rows;
  }
  return bags;
}

void forward(const BagPairsOp& op, Workspace& work) {
  Backend& backend = work.backend();
  const std::vector<Bag> bags = bags_of(op.sums, work);
  const std::vector<Bag> squared = bags_over_scratch(op.sums, work);
  for (size_t i = 0; i < bags.size(); ++i) {
    if (bags[i].rows.rows > 0) backend.multiply({bags[i].rows, bags[i].rows, assign(squared[i].gradients)});
  }
  const Matrix sums = work.value(op.sums.output);
  backend.embed(bags, sums);
  backend.embed(squared, work.value(op.squares));
  backend.multiply({sums, sums, assign(work.value(op.output)), 0.5F});
  backend.copy(work.value(op.squares), add_to(work.value(op.output)), -0.5F);
}

void backward(const BagPairsOp& op, Workspace& work) {
  Backend& backend = work.backend();
  const std::vector<Bag> bags = bags_of(op.sums, work);
  const std::vector<Bag> squared = bags_over_scratch(op.sums, work);
  const Matrix dy = work.gradient(op.output);
  backend.multiply({work.value(op.sums.output), dy, assign(work.gradient(op.sums.output))});
  backend.embed_backward(bags, work.gradient(op.sums.output));

  backend.copy(dy, assign(work.gradient(op.squares)));
  for (const Bag& bag : squared) {
    if (bag.rows.rows > 0) backend.zero(bag.gradients);
  }
  backend.embed_backward(squared, work.gradient(op.squares));
  for (size_t i = 0; i < bags.size(); ++i) {
    if (bags[i].rows.rows > 0) backend.multiply({bags[i].rows, squared[i].gradients, add_to(bags[i].gradients), -1});
  }
}

void forward(const RescaleOp& op, Workspace& work) {
  work.backend().copy(work.value(op.input), assign(work.value(op.output)), op.scale);
  if (op.shift != 0) work.backend().copy(work.one(), add_to(work.value(op.output)), op.shift);
}

void backward(const RescaleOp& op, Workspace& work) {
  if (!work.trainable(op.output)) return;
  work.backend().copy(work.gradient(op.output), work.gradient_target(op.input), op.scale);
}

void forward(const LinearOp& op, Workspace& work) {
  work.backend().gemm({.a = work.value(op.input),
                       .b = work.value(op.weight),
                       .out = assign(work.value(op.output)),
                       .bias = op.bias ? work.value(*op.bias).data : nullptr,
                       .relu = op.relu,
                       .may_clear_nan = work.training(),
                       .b_is_constant = work.is_constant(op.weight),
                       .a_storage = work.storage(op.input),
                       .out_storage = work.storage(op.output)});
}

void backward(const LinearOp& op, Workspace& work) {
  Backend& backend = work.backend();
  const Matrix dy = work.gradient(op.output);
  if (op.relu && op.bias) {
    backend.bias_relu_backward({work.value(op.output), dy, work.gradient_target(*op.bias), work.storage(op.output)});
  } else if (op.relu) {
    backend.activate_backward(Activation::kRelu, work.value(op.output), dy, assign(dy));
  } else if (op.bias) {
    backend.copy(dy, work.gradient_target(*op.bias));
  }
  backend.gemm({.a = work.value(op.input),
                .b = dy,
                .out = work.gradient_target(op.weight),
                .transpose_a = true,
                .a_storage = work.storage(op.input),
                .b_storage = work.storage(op.output)});
  if (!work.trainable(op.input)) return;
  backend.gemm({.a = dy,
                .b = work.value(op.weight),
                .out = work.gradient_target(op.input),
                .transpose_b = true,
                .a_storage = work.storage(op.output),
                .out_storage = work.storage(op.input)});
}

ConstMatrix value_of(const std::optional<Slice>& slice, Workspace& work) {
  return slice ? work.value(slice->tensor).columns(slice->column, slice->width) : Matrix();
}

void forward(const CombineOp& op, Workspace& work) {
  const CombineOp::Term* previous = nullptr;
  for (const CombineOp::Term& term : op.terms) {
    if (work.lies_within(term.a.tensor, op.output)) continue;
    const Target out{work.value(op.output).columns(term.column, term.width),
                     previous != nullptr && previous->column == term.column};
    work.backend().multiply({value_of(term.a, work), value_of(term.b, work), out});
    previous = &term;
  }
}

void backward(const CombineOp& op, Workspace& work) {
  if (!work.trainable(op.output)) return;
  for (const CombineOp::Term& term : op.terms) {
    if (work.lies_within(term.a.tensor, op.output)) {
      work.note_gradient_written(term.a.tensor);
      continue;
    }
    const auto pass_to = [&](const std::optional<Slice>& factor, const std::optional<Slice>& other) {
      if (!factor || !work.trainable(factor->tensor)) return;
      work.backend().multiply({work.gradient(op.output).columns(term.column, term.width), value_of(other, work),
                               work.gradient_target(factor->tensor, factor->column, factor->width)});
    };
    pass_to(term.a, term.b);
    pass_to(term.b, term.a);
  }
}

void forward(const ActivateOp& op, Workspace& work) {
  work.backend().activate(op.function, work.value(op.input), work.value(op.output));
}

void backward(const ActivateOp& op, Workspace& work) {
  if (!work.trainable(op.input)) return;
  work.backend().activate_backward(op.function, work.value(gradient_needs_input(op.function) ? op.input : op.output),
                                   work.gradient(op.output), work.gradient_target(op.input));
}

DropoutMask mask_of(const DropoutOp& op, Workspace& work) {
  return {op.rate, substream(work.dropout_seed(), op.stream), work.positions(op.output)};
}

void apply_dropout(const DropoutOp& op, Workspace& work, ConstMatrix x, Target y) {
  if (!op.field_factors) return work.backend().dropout(mask_of(op, work), x, y);
  const Matrix factors = work.value(*op.field_factors);
  const size_t dim = x.cols / factors.cols;
  for (size_t field = 0; field < factors.cols; ++field) {
    work.backend().multiply(
        {x.columns(field * dim, dim), factors.columns(field, 1), {y.matrix.columns(field * dim, dim), y.accumulate}});
  }
}

void forward(const DropoutOp& op, Workspace& work) {
  Backend& backend = work.backend();
  if (!work.training()) return backend.copy(work.value(op.input), assign(work.value(op.output)));
  if (op.field_factors) {
    const Matrix factors = work.value(*op.field_factors);
    backend.copy(work.one(), assign(factors));
    backend.dropout(mask_of(op, work), factors, assign(factors));
  }
  apply_dropout(op, work, work.value(op.input), assign(work.value(op.output)));
}

void backward(const DropoutOp& op, Workspace& work) {
  if (work.trainable(op.input)) apply_dropout(op, work, work.gradient(op.output), work.gradient_target(op.input));
}

Normalization normalization_of(const BatchNormOp& op, Workspace& work) {
  const Matrix moments = work.value(op.batch_moments);
  return {work.training() ? moments.row(0) : work.value(op.running_mean).data,
          work.training() ? moments.row(1) : work.value(op.running_variance).data, work.value(op.gain).data,
          work.value(op.shift).data};
}

void forward(const BatchNormOp& op, Workspace& work) {
  const Matrix moments = work.value(op.batch_moments);
  if (work.training()) work.backend().moments(work.value(op.input), moments.row(0), moments.row(1));
  work.backend().normalize(normalization_of(op, work), work.value(op.input), work.value(op.output));
}

void backward(const BatchNormOp& op, Workspace& work) {
  Backend& backend = work.backend();
  const Matrix dy = work.gradient(op.output);
  backend.normalize_backward(normalization_of(op, work), work.value(op.input), dy,
                             work.trainable(op.input) ? work.gradient_target(op.input) : assign(dy),
                             work.gradient(op.gain).data, work.gradient(op.shift).data);

  // The running statistics travel as gradients, which lets any store merge and save them. One row has no variance.
  const auto rows = static_cast<float>(work.rows());
  const float weight = rows > 1 ? static_cast<float>(work.total_weight()) : 0;
  const auto pull_towards = [&](TensorId running, size_t moment, float factor) {
    backend.copy(work.value(running), assign(work.gradient(running)), weight);
    backend.copy(work.value(op.batch_moments).row_range(moment, 1), add_to(work.gradient(running)), -weight * factor);
  };
  pull_towards(op.running_mean, 0, 1);
  pull_towards(op.running_variance, 1, rows / std::max(rows - 1, 1.0F));
}

LayerNorm layer_norm_of(const LayerNormOp& op, Workspace& work) {
  return {work.value(op.input), work.value(op.gain).data, work.value(op.shift).data};
}

void forward(const LayerNormOp& op, Workspace& work) {
  work.backend().layer_norm(layer_norm_of(op, work), work.value(op.output));
}

void backward(const LayerNormOp& op, Workspace& work) {
  const Matrix dy = work.gradient(op.output);
  const Target dx = work.trainable(op.input) ? work.gradient_target(op.input) : assign(work.scratch(dy.rows, dy.cols));
  work.backend().layer_norm_backward(layer_norm_of(op, work), dy, dx, work.gradient(op.gain).data,
                                     work.gradient(op.shift).data);
}

void forward(const TransposeOp& op, Workspace& work) {
  work.backend().transpose_fields(op.transpose, work.value(op.input), assign(work.value(op.output)));
}

void backward(const TransposeOp& op, Workspace& work) {
  if (!work.trainable(op.input)) return;
  work.backend().transpose_fields(op.transpose.inverse(), work.gradient(op.output), work.gradient_target(op.input));
}

void forward(const InteractOp& op, Workspace& work) {
  const auto operation = op.summed ? &Backend::fm : &Backend::pairwise_dots;
  (work.backend().*operation)(op.dim, work.value(op.input), work.value(op.output));
}

void backward(const InteractOp& op, Workspace& work) {
  if (!work.trainable(op.input)) return;
  const auto operation = op.summed ? &Backend::fm_backward : &Backend::pairwise_dots_backward;
  (work.backend().*operation)(op.dim, work.value(op.input), work.gradient(op.output), work.gradient_target(op.input));
}

void forward(const HeadOp& op, Workspace& work) {
  if (op.role == HeadRole::kLearns && !work.training()) return;
  work.backend().loss({.kind = op.loss,
                       .input = work.value(op.input),
                       .labels = work.labels(op.label),
                       .weights = work.weights(),
                       .scale = op.weight,
                       .predictions = work.value(op.outputs.predictions),
                       .losses = work.value(op.outputs.losses).data,
                       .gradient = work.value(op.input_gradient)});
}

void backward(const HeadOp& op, Workspace& work) {
  if (op.role != HeadRole::kScores) work.backend().copy(work.value(op.input_gradient), work.gradient_target(op.input));
}

}  // namespace

void run_forward(std::span<const Operator> operators, Workspace& work) {
  work.backend().run_together([&] {
    for (const Operator& op : operators) std::visit([&](const auto& each) { forward(each, work); }, op);
  });
}

void run_backward(std::span<const Operator> operators, Workspace& work) {
  work.backend().run_together([&] {
    for (auto op = operators.rbegin(); op != operators.rend(); ++op)
      std::visit([&](const auto& each) { backward(each, work); }, *op);
  });
}

}  // namespace rectool
