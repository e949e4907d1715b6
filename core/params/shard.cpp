#include "core/params/shard.h"

#include <cmath>

#include "core/base/machine.h"

namespace rectool {
namespace {

// This is how far a running statistic moves towards each batch's value.
constexpr float kStatisticRate = 0.1F;
constexpr size_t kPrecomputedCatchUps = 4096;
constexpr size_t kMinKeysPerTask = 256;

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
  // Beside the weights and their state, there is a gradient, and a copy of them while saving.
  require_dense_memory(range.count, 2 * planes + 1, backend.free_memory());
  const size_t stride = round_up(range.count + 1, 16);
  dense_ = {dense_memory_.reserve(backend, planes * stride), planes, range.count, stride};

  std::vector<float> initial(range.count);
  for (const DenseParameter& parameter : layout.dense) {
    const DenseRange part = range_.overlap(parameter);
    const uint64_t stream = hash_text(parameter.name, seed);
    for (size_t i = part.first; i < part.first + part.count; ++i) {
      Random random(substream(stream, range.first + i - parameter.offset));
      initial[i] = parameter.initializer.draw(random);
    }
  }
  backend.upload(initial.data(), dense_.data, initial.size() * sizeof(float));
  for (const TableLayout& table : layout.tables)
    tables_.emplace_back(table, state_size(optimizers.sparse.kind), seed, layout.tables.size());
  while (optimizers.sparse.has_lazy_momentum() && catch_ups_.size() < kPrecomputedCatchUps)
    catch_ups_.push_back(optimizers.sparse.catch_up_after(catch_ups_.size()));
}

std::span<float*> Shard::selected(size_t table, BatchRows& rows) {
  return std::span(selected_).subspan(rows.first_row(table), rows.weights(table).rows);
}

// Calls then(part) once a part has its rows: at once if it can, while they are in the cache.
template <class Then>
void Shard::locate(const KeySets& keys, bool create, BatchRows& rows, const Then& then) {
  selected_.resize(rows.count());
  row_ranges_.clear();
  std::vector<size_t> divided;
  const size_t most = std::max(kMinKeysPerTask, ceil_div(rows.count(), 4 * pool_.size()));
  for (size_t table = 0; table < tables_.size(); ++table) {
    const size_t count = keys[table].size();
    for (size_t first = 0; first < count; first += most)
      row_ranges_.push_back({table, first, std::min(most, count - first), count <= most});
    if (count > most && create) divided.push_back(table);
  }

  // Any number of threads can look in a table, and only one add to it.
  pool_.parallel_for(row_ranges_.size(), [&](size_t index) {
    const RowRange& part = row_ranges_[index];
    tables_[part.table].locate(std::span(keys[part.table]).subspan(part.first, part.count), create && part.whole,
                               selected(part, rows));
    if (part.whole || !create) then(part);
  });
  pool_.parallel_for(divided.size(), [&](size_t index) {
    tables_[divided[index]].create_missing(keys[divided[index]], selected(divided[index], rows));
  });
  pool_.parallel_for(divided.empty() ? 0 : row_ranges_.size(), [&](size_t index) {
    if (!row_ranges_[index].whole) then(row_ranges_[index]);
  });
}

void Shard::select(const KeySets& keys, BatchRows& rows) {
  locate(keys, true, rows, [](const RowRange&) {});
}

std::span<const float> Shard::read_dense(uint64_t lead) {
  if (lead == 0 || !optimizers_.dense.has_lazy_momentum()) return {dense_.data, dense_.cols};
  lookahead_weights_.resize(dense_.stride);
  read_row(dense_.data, optimizers_.dense.catch_up_after(lead), lookahead_weights_);
  return std::span(lookahead_weights_).first(dense_.cols);
}

void Shard::pull(const KeySets& keys, Access access, BatchRows& rows, std::vector<uint64_t>& unseen, uint64_t lead) {
  locate(keys, access == Access::kTrain, rows, [&, now = step_ + lead](const RowRange& part) {
    const Matrix weights = rows.weights(part.table).row_range(part.first, part.count);
    const std::span<float*> stored = selected(part, rows);
    for (size_t i = 0; i < stored.size(); ++i) {
      if (stored[i] == nullptr) {
        std::fill_n(weights.row(i), weights.cols, 0.0F);
      } else {
        read_row(stored[i], catch_up_after(now - Table::header(stored[i]).step), {weights.row(i), weights.cols});
      }
    }
  });
  unseen.assign(tables_.size(), 0);
  for (size_t table = 0; table < tables_.size() && access == Access::kRead; ++table)
    unseen[table] = std::ranges::count(selected(table, rows), nullptr);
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
  // Neighbours with one rule are updated together, since each call is a loop of the pool or a launch on a GPU.
  const bool penalizes = rule.l1 != 0 || rule.l2 != 0;
  const auto rule_of = [&](const DenseParameter& parameter) -> const UpdateRule* {
    if (parameter.role == ParameterRole::kStatistic) return &averaging;
    return parameter.role == ParameterRole::kBias && penalizes ? &unpenalized : &rule;
  };
  for (size_t next = 0; next < layout_.dense.size();) {
    const UpdateRule* shared = rule_of(layout_.dense[next]);
    DenseRange run{range_.overlap(layout_.dense[next]).first, 0};
    for (; next < layout_.dense.size() && rule_of(layout_.dense[next]) == shared; ++next)
      run.count += range_.overlap(layout_.dense[next]).count;
    const Matrix values = dense_.columns(run.first, run.count);
    backend_.update(*shared, shared == &averaging ? values.row_range(0, 1) : values, gradient + run.first);
  }
}

void Shard::update_rows(const UpdateRule& rule, BatchRows& rows) {
  // Each task stamps and updates its own rows, while they are in its cache.
  pool_.parallel_for(row_ranges_.size(), [&](size_t index) {
    const RowRange& part = row_ranges_[index];
    const Table& table = tables_[part.table];
    const std::span<float*> stored = selected(part, rows);
    for (float* row : stored) table.prefetch(row);
    for (float* row : stored) {
      uint64_t& last_step = Table::header(row).step;
      apply_catch_up(row, table.width(), catch_up_after(step_ - 1 - last_step));
      last_step = step_;
    }
    backend_.update_rows(rule, stored, rows.gradients(part.table).row_range(part.first, part.count));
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
  constexpr size_t kAhead = 16;
  RowBlock block;
  block.values.reserve(numbers.size() * tables_[table].row_floats());
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (i + kAhead < numbers.size()) tables_[table].prefetch(tables_[table].row(numbers[i + kAhead]));
    float* row = tables_[table].row(numbers[i]);
    block.keys.push_back(Table::header(row).key);
    block.steps.push_back(Table::header(row).step);
    block.values.insert(block.values.end(), row, row + tables_[table].row_floats());
  }
  return block;
}

void Shard::export_rows(size_t table, const std::function<void(const RowBlock&)>& take) {
  const std::vector<uint32_t> order = tables_[table].sorted();
  const size_t block = rows_per_block(tables_[table].row_floats());
  for (size_t first = 0; first < order.size(); first += block)
    take(copy_rows(table, std::span(order).subspan(first, std::min(block, order.size() - first))));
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
