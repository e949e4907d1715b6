#include "core/params/shard.h"

#include <cmath>

#include "core/base/machine.h"

namespace rectool {
namespace {

// How far a running statistic moves towards each batch's value.
constexpr float kStatisticRate = 0.1F;

}  // namespace

DenseRange DenseRange::overlap(const DenseParameter& parameter) const {
  const size_t from = std::clamp(parameter.offset, first, first + count);
  return {from - first, std::clamp(parameter.offset + parameter.size(), from, first + count) - from};
}

void require_dense_memory(size_t parameters, size_t arrays, std::optional<double> free_on_gpu) {
  require_memory(static_cast<double>(parameters) * static_cast<double>(arrays * sizeof(float)),
                 fmt::format("a network of {}", count_of(parameters, "dense parameter")), "make its layers narrower",
                 free_on_gpu);
}

double gradient_squares(Backend& backend, const Layout& layout, DenseRange range, const float* dense_gradient,
                        BatchRows& rows) {
  double squares = backend.sum_squares(rows.all_gradients());
  for (const DenseParameter& parameter : layout.dense) {
    if (parameter.role == ParameterRole::kStatistic) continue;
    const DenseRange part = range.overlap(parameter);
    squares += backend.sum_squares(packed(dense_gradient + part.first, 1, part.count));
  }
  return squares;
}

Shard::Shard(const Layout& layout, const Optimizers& optimizers, uint64_t seed, DenseRange range, Backend& backend,
             ThreadPool& pool)
    : layout_(layout), optimizers_(optimizers), range_(range), backend_(backend), pool_(pool) {
  const size_t planes = 1 + state_size(optimizers.dense.kind);
  // Beside the planes: a gradient, and a copy of them while saving.
  require_dense_memory(range.count, 2 * planes + 1, backend.free_memory());
  const size_t stride = round_up(range.count + 1, 16);
  dense_ = {dense_memory_.reserve(backend, planes * stride), planes, range.count, stride};

  std::vector<float> initial(range.count);
  for (const DenseParameter& parameter : layout.dense) {
    const DenseRange part = range_.overlap(parameter);
    const uint64_t stream = hash_text(parameter.name, seed);
    for (size_t i = part.first; i < part.first + part.count; ++i) {
      Random random(substream(stream, range.first + i - parameter.offset));
      initial[i] = parameter.initializer.center + random.symmetric(parameter.initializer.bound);
    }
  }
  backend.upload(initial.data(), dense_.data, initial.size() * sizeof(float));
  for (const TableLayout& table : layout.tables) tables_.emplace_back(table, state_size(optimizers.sparse.kind), seed);
}

std::span<float*> Shard::selected(size_t table, BatchRows& rows) {
  return std::span(selected_).subspan(rows.first_row(table), rows.weights(table).rows);
}

void Shard::select(const KeySets& keys, Access access, BatchRows& rows, std::vector<uint64_t>& unseen) {
  selected_.resize(rows.count());
  unseen.resize(tables_.size());
  pool_.parallel_for(tables_.size(), [&](size_t table) {
    tables_[table].locate(keys[table], access == Access::kTrain, selected(table, rows));
    unseen[table] = std::ranges::count(selected(table, rows), nullptr);
  });
}

std::span<const float> Shard::read_dense(uint64_t lead) {
  if (lead == 0 || !optimizers_.dense.coasts()) return {dense_.data, dense_.cols};
  foreseen_.resize(dense_.stride);
  optimizers_.dense.read(dense_.data, lead, foreseen_);
  return std::span(foreseen_).first(dense_.cols);
}

void Shard::read(BatchRows& rows, uint64_t lead) {
  pool_.parallel_for(tables_.size(), [&](size_t table) {
    const Matrix weights = rows.weights(table);
    const std::span<float*> stored = selected(table, rows);
    for (size_t i = 0; i < stored.size(); ++i) {
      if (stored[i] == nullptr) {
        std::fill_n(weights.row(i), weights.cols, 0.0F);
      } else {
        optimizers_.sparse.read(stored[i], step_ + lead - Table::header(stored[i]).step,
                                {weights.row(i), weights.cols});
      }
    }
  });
}

void Shard::apply(const Update& update, const float* dense_gradient, BatchRows& rows, double squares) {
  double scale = 1 / update.weight;
  if (optimizers_.clip_norm) scale = std::min(scale, *optimizers_.clip_norm / std::sqrt(squares));
  ++step_;
  update_dense(optimizers_.dense.rule(step_, update.rate_factor, scale), update.weight, dense_gradient);
  update_rows(optimizers_.sparse.rule(step_, update.rate_factor, scale), rows);
}

void Shard::update_dense(const UpdateRule& rule, double weight, const float* gradient) {
  UpdateRule unpenalized = rule;
  unpenalized.l1 = unpenalized.l2 = 0;
  const UpdateRule averaging{
      .rate = kStatisticRate, .gradient_scale = static_cast<float>(1 / weight), .clippable = false};
  for (const DenseParameter& parameter : layout_.dense) {
    const DenseRange part = range_.overlap(parameter);
    const Matrix values = dense_.columns(part.first, part.count);
    if (parameter.role == ParameterRole::kStatistic) {
      backend_.update(averaging, values.row_range(0, 1), gradient + part.first);
    } else {
      backend_.update(parameter.role == ParameterRole::kBias ? unpenalized : rule, values, gradient + part.first);
    }
  }
}

void Shard::update_rows(const UpdateRule& rule, BatchRows& rows) {
  pool_.parallel_for(tables_.size(), [&](size_t table) {
    for (float* row : selected(table, rows)) {
      const uint64_t last = std::exchange(Table::header(row).step, step_);
      optimizers_.sparse.catch_up(row, tables_[table].width(), step_ - 1 - last);
    }
  });
  rows.for_each_width([&](size_t first_row, Matrix /*weights*/, Matrix gradients) {
    backend_.update_rows(rule, std::span(selected_).subspan(first_row, gradients.rows), gradients);
  });
  if (optimizers_.sparse.lazy) return;
  for (Table& table : tables_) update_idle_rows(rule, table);
}

void Shard::update_idle_rows(const UpdateRule& rule, Table& table) {
  std::vector<float*> idle;
  for (size_t number = 0; number < table.size(); ++number) {
    if (Table::header(table.row(number)).step != step_) idle.push_back(table.row(number));
  }
  const std::vector<float> zeros(table.width());
  backend_.update_rows(rule, idle, {.data = zeros.data(), .rows = idle.size(), .cols = zeros.size(), .stride = 0});
}

RowBlock Shard::copy_rows(size_t table, std::span<const uint32_t> numbers) {
  RowBlock block;
  for (const uint32_t number : numbers) {
    float* row = tables_[table].row(number);
    block.keys.push_back(Table::header(row).key);
    block.steps.push_back(Table::header(row).step);
    block.values.insert(block.values.end(), row, row + tables_[table].row_floats());
  }
  return block;
}

void Shard::import_rows(size_t table, const RowBlock& block) {
  const size_t floats = tables_[table].row_floats();
  selected_.resize(block.keys.size());
  tables_[table].locate(block.keys, true, selected_);
  for (size_t i = 0; i < selected_.size(); ++i) {
    Table::header(selected_[i]).step = block.steps[i];
    std::copy_n(&block.values[i * floats], floats, selected_[i]);
  }
}

}  // namespace rectool
