#include "core/checkpoint/tensors.h"

#include <fmt/ranges.h>

#include <cmath>
#include <future>

namespace rectool {
namespace {

struct DenseTensors {
  TensorSpec weights;
  TensorSpec state;

  DenseTensors(const DenseParameter& parameter, const Optimizer& optimizer)
      : weights{"dense/" + parameter.name, DataType::kF32, {parameter.rows, parameter.cols}},
        state{weights.name + "/state", DataType::kF32, {state_size(optimizer.kind), parameter.rows, parameter.cols}} {}
};

struct TableTensors {
  size_t width;
  size_t row_floats;
  // The model file has the true weights. Where the stored ones lag behind those, the state repeats them.
  size_t state_start;
  TensorSpec keys;
  TensorSpec weights;
  TensorSpec steps;
  TensorSpec state;

  TableTensors(const TableLayout& table, const Optimizer& optimizer, uint64_t rows)
      : width(table.width()),
        row_floats(width * (1 + state_size(optimizer.kind))),
        state_start(optimizer.has_lazy_momentum() ? 0 : width),
        keys{name(table, "keys"), DataType::kU64, {rows}},
        weights{name(table, "weights"), DataType::kF32, {rows, width}},
        steps{name(table, "steps"), DataType::kU64, {rows}},
        state{name(table, "state"), DataType::kF32, {rows, (row_floats - state_start) / width, width}} {}

  static std::string name(const TableLayout& table, std::string_view part) {
    return fmt::format("table/{}/{}", table.name, part);
  }
};

TensorSpec vocabulary_tensor(const SparseSlot& slot, uint64_t size) {
  return {"vocab/" + slot.name, DataType::kU64, {size}};
}

TensorSpec words_tensor(uint64_t bytes) { return {"words/text", DataType::kU8, {bytes}}; }
TensorSpec counts_tensor(uint64_t words) { return {"words/counts", DataType::kU64, {words}}; }

void append_finite(SafetensorsWriter& file, const std::string& name, std::span<const float> values, uint64_t step) {
  if (!std::ranges::all_of(values, [](float x) { return std::isfinite(x); })) {
    throw DivergenceError(
        "training diverged by step {}: {} is not finite, and is not saved\n  lower train.optimizer.lr", step,
        quote(name));
  }
  file.append(name, values);
}

// Makes `count` weights and their state, which have been idle for so many steps, fit the optimizer that takes them
// over.
void adapt_state(float* values, size_t count, uint64_t idle_steps, const Optimizer& saved, int format,
                 const Optimizer& now) {
  const std::span<float> first_state(values + count, state_size(now.kind) > 0 ? count : 0);
  // Format 1 has FTRL's z times the rate.
  if (now.kind == OptimizerKind::kFtrl && format == 1) {
    for (float& z : first_state) z = static_cast<float>(z / saved.lr);
  }
  // A velocity is made of the old settings, and would go on moving the weights whatever the new ones are.
  if (now.kind == OptimizerKind::kMomentum && (now.lr != saved.lr || now.beta1 != saved.beta1)) {
    apply_catch_up(values, count, saved.catch_up_after(idle_steps));
    std::ranges::fill(first_state, 0.0F);
  }
}

void keep_first_values(std::span<const DenseParameter* const> parameters, ParameterStore& store,
                       std::vector<float>& planes) {
  const std::vector<float> first = store.export_dense();
  for (size_t plane = 0; plane < planes.size(); plane += store.layout().dense_size()) {
    for (const DenseParameter* parameter : parameters)
      std::copy_n(&first[plane + parameter->offset], parameter->size(), &planes[plane + parameter->offset]);
  }
}

void read_table(const SavedTensors& saved, const TableTensors& tensors, const std::function<void(RowBlock&)>& take) {
  const SafetensorsReader& model = saved.model;
  const std::optional<SafetensorsReader>& optimizer = saved.optimizer;
  model.expect(tensors.keys);
  model.expect(tensors.weights);
  if (optimizer) {
    optimizer->expect(tensors.steps);
    optimizer->expect(tensors.state);
  }
  const uint64_t rows = tensors.keys.shape.front();
  std::vector<float> part;
  RowBlock block;
  // Copies a tensor's rows to the columns of the block from `column` on.
  const auto fill = [&](const SafetensorsReader& file, const TensorSpec& spec, uint64_t first, size_t column,
                        size_t width) {
    part.resize(block.keys.size() * width);
    file.read(spec.name, first * width, std::span(part));
    for (size_t i = 0; i < block.keys.size(); ++i) {
      std::copy_n(part.data() + i * width, width, block.values.data() + i * tensors.row_floats + column);
    }
  };
  for (uint64_t first = 0; first < rows; first += rows_per_block(tensors.row_floats)) {
    block.keys.resize(std::min<uint64_t>(rows_per_block(tensors.row_floats), rows - first));
    block.steps.resize(block.keys.size());
    block.values.resize(block.keys.size() * tensors.row_floats);
    model.read(tensors.keys.name, first, std::span(block.keys));
    fill(model, tensors.weights, first, 0, tensors.width);
    if (optimizer) {
      optimizer->read(tensors.steps.name, first, std::span(block.steps));
      fill(*optimizer, tensors.state, first, tensors.state_start, tensors.row_floats - tensors.state_start);
    }
    take(block);
  }
}

std::vector<TableTensors> declare_tables(RowStore& store, std::vector<TensorSpec>& model_specs,
                                         std::vector<TensorSpec>& optimizer_specs) {
  std::vector<TableTensors> tables;
  for (const TableLayout& table : store.layout().tables) {
    const TableTensors& tensors = tables.emplace_back(table, store.optimizers().sparse, store.row_count(tables.size()));
    model_specs.insert(model_specs.end(), {tensors.keys, tensors.weights});
    optimizer_specs.insert(optimizer_specs.end(), {tensors.steps, tensors.state});
  }
  return tables;
}

void append_rows(const RowBlock& block, const TableTensors& tensors, const Optimizer& rule, uint64_t step,
                 SafetensorsWriter& model, SafetensorsWriter& optimizer) {
  const size_t state_floats = tensors.row_floats - tensors.state_start;
  std::vector<float> weights(block.keys.size() * tensors.width);
  std::vector<float> state(block.keys.size() * state_floats);
  for (size_t i = 0; i < block.keys.size(); ++i) {
    const float* row = &block.values[i * tensors.row_floats];
    read_row(row, rule.catch_up_after(step - block.steps[i]),
             std::span(weights).subspan(i * tensors.width, tensors.width));
    std::copy_n(row + tensors.state_start, state_floats, state.data() + i * state_floats);
  }
  model.append(tensors.keys.name, std::span(block.keys));
  append_finite(model, tensors.weights.name, weights, step);
  optimizer.append(tensors.steps.name, std::span(block.steps));
  append_finite(optimizer, tensors.state.name, state, step);
}

// One block is written while the store sorts and gathers the next.
void append_tables(RowStore& store, std::span<const TableTensors> tables, uint64_t step, SafetensorsWriter& model,
                   SafetensorsWriter& optimizer) {
  // A smaller block is written sooner than a thread starts.
  constexpr size_t kMinFloatsForThread = size_t{1} << 14;
  std::future<void> writing;
  for (size_t table = 0; table < tables.size(); ++table) {
    store.export_rows(table, [&](const RowBlock& block) {
      if (writing.valid()) writing.get();
      const std::launch policy = block.values.size() < kMinFloatsForThread ? std::launch::deferred : std::launch::async;
      writing = std::async(policy, [&, table, block] {
        append_rows(block, tables[table], store.optimizers().sparse, step, model, optimizer);
      });
    });
  }
  if (writing.valid()) writing.get();
}

RowBlock rows_in(KeyRange range, const RowBlock& block, size_t row_floats) {
  RowBlock kept;
  for (size_t row = 0; row < block.keys.size(); ++row) {
    if (range.contains(block.keys[row])) kept.append(block, row, row_floats);
  }
  return kept;
}

std::vector<Key> keys_of_part(const SafetensorsReader& part, const TableLayout& table) {
  const TableTensors tensors(table, {}, part.rows(TableTensors::name(table, "keys")));
  part.expect(tensors.keys);
  std::vector<Key> keys(tensors.keys.shape.front());
  part.read(tensors.keys.name, 0, std::span(keys));
  return keys;
}

}  // namespace

TensorFiles write_tables(RowStore& store, uint64_t step, const TensorPaths& paths) {
  std::vector<TensorSpec> model_specs;
  std::vector<TensorSpec> optimizer_specs;
  const std::vector<TableTensors> tables = declare_tables(store, model_specs, optimizer_specs);
  SafetensorsWriter model(paths.model, std::move(model_specs));
  SafetensorsWriter optimizer(paths.optimizer, std::move(optimizer_specs));
  append_tables(store, tables, step, model, optimizer);
  return {model.finish(), optimizer.finish()};
}

TensorFiles write_tensors(ParameterStore& store, const Schema& schema, uint64_t step, const TensorPaths& paths,
                          TablesGo tables_go) {
  const Layout& layout = store.layout();
  const Optimizers& optimizers = store.optimizers();
  std::vector<TensorSpec> model_specs;
  std::vector<TensorSpec> optimizer_specs;
  for (const DenseParameter& parameter : layout.dense) {
    const DenseTensors tensors(parameter, optimizers.dense);
    model_specs.push_back(tensors.weights);
    optimizer_specs.push_back(tensors.state);
  }
  const std::vector<TableTensors> tables = tables_go == TablesGo::kWithTheRest
                                               ? declare_tables(store, model_specs, optimizer_specs)
                                               : std::vector<TableTensors>();
  for (const SparseSlot& slot : schema.sparse) {
    if (slot.vocab_file) model_specs.push_back(vocabulary_tensor(slot, slot.vocab.size()));
  }
  const Vocabulary* vocabulary = schema.vocabulary.get();
  const std::string words = vocabulary != nullptr ? fmt::to_string(fmt::join(vocabulary->words, "\n")) : "";
  if (vocabulary != nullptr) {
    model_specs.insert(model_specs.end(), {words_tensor(words.size()), counts_tensor(vocabulary->counts.size())});
  }
  SafetensorsWriter model(paths.model, std::move(model_specs));
  SafetensorsWriter optimizer(paths.optimizer, std::move(optimizer_specs));

  for (const SparseSlot& slot : schema.sparse) {
    if (slot.vocab_file) model.append(vocabulary_tensor(slot, 0).name, std::span(slot.vocab));
  }
  if (vocabulary != nullptr) {
    model.append(words_tensor(0).name, std::span(words));
    model.append(counts_tensor(0).name, std::span(vocabulary->counts));
  }
  const std::vector<float> planes = store.export_dense();
  for (const DenseParameter& parameter : layout.dense) {
    const DenseTensors tensors(parameter, optimizers.dense);
    for (size_t plane = 0; plane <= state_size(optimizers.dense.kind); ++plane) {
      append_finite(plane == 0 ? model : optimizer, (plane == 0 ? tensors.weights : tensors.state).name,
                    std::span(planes).subspan(plane * layout.dense_size() + parameter.offset, parameter.size()), step);
    }
  }
  append_tables(store, tables, step, model, optimizer);
  return {model.finish(), optimizer.finish()};
}

void read_dense(const SavedTensors& saved, const Loading& loading, ParameterStore& store) {
  const auto& [model, optimizer, format, saved_step] = saved;
  const Layout& layout = store.layout();
  const Optimizers& optimizers = store.optimizers();
  const size_t state_planes = state_size(optimizers.dense.kind);
  std::vector<float> planes((1 + state_planes) * layout.dense_size());
  std::vector<const DenseParameter*> added;
  for (const DenseParameter& parameter : layout.dense) {
    const DenseTensors tensors(parameter, optimizers.dense);
    const auto plane = [&](size_t index) {
      return std::span(planes).subspan(index * layout.dense_size() + parameter.offset, parameter.size());
    };
    if (is_added_layer(parameter.name) && !model.has(tensors.weights.name)) {
      added.push_back(&parameter);
      continue;
    }
    model.expect(tensors.weights);
    model.read(tensors.weights.name, 0, plane(0));
    if (!optimizer) continue;
    optimizer->expect(tensors.state);
    for (size_t i = 0; i < state_planes; ++i) optimizer->read(tensors.state.name, i * parameter.size(), plane(1 + i));
  }
  if (optimizer)
    adapt_state(planes.data(), layout.dense_size(), 0, loading.saved_optimizers->dense, format, optimizers.dense);
  if (!added.empty()) keep_first_values(added, store, planes);
  store.import_dense(planes, loading.step);
}

uint64_t read_tables(const SavedTensors& saved, const Loading& loading, KeyRange range, RowStore& store) {
  const Optimizer& optimizer = store.optimizers().sparse;
  uint64_t loaded = 0;
  for (size_t index = 0; index < store.layout().tables.size(); ++index) {
    const TableLayout& table = store.layout().tables[index];
    const std::string keys = TableTensors::name(table, "keys");
    if (!saved.model.has(keys) && !table.segments.empty() && is_added_layer(table.segments.front().name)) continue;
    const TableTensors tensors(table, optimizer, saved.model.rows(keys));
    read_table(saved, tensors, [&](RowBlock& block) {
      if (range.count > 1) block = rows_in(range, block, tensors.row_floats);
      for (size_t i = 0; i < block.keys.size() && saved.optimizer; ++i) {
        block.steps[i] += loading.step - saved.step;
        adapt_state(&block.values[i * tensors.row_floats], tensors.width, loading.step - block.steps[i],
                    loading.saved_optimizers->sparse, saved.format, optimizer);
      }
      store.import_rows(index, block);
      loaded += block.keys.size();
    });
  }
  return loaded;
}

void read_vocabularies(const SafetensorsReader& model, Schema& schema) {
  for (SparseSlot& slot : schema.sparse) {
    if (!slot.vocab_file) continue;
    const TensorSpec spec = vocabulary_tensor(slot, model.rows(vocabulary_tensor(slot, 0).name));
    model.expect(spec);
    slot.vocab.resize(spec.shape.front());
    model.read(spec.name, 0, std::span(slot.vocab));
  }
}

Vocabulary read_words(const SafetensorsReader& model) {
  std::string text(model.rows(words_tensor(0).name), '\0');
  model.expect(words_tensor(text.size()));
  model.read(words_tensor(0).name, 0, std::span(text));
  Vocabulary vocabulary;
  for_each_piece(text, "\n", [&](std::string_view word) { vocabulary.words.emplace_back(word); });
  model.expect(counts_tensor(vocabulary.words.size()));
  vocabulary.counts.resize(vocabulary.words.size());
  model.read(counts_tensor(0).name, 0, std::span(vocabulary.counts));
  return vocabulary;
}

std::vector<Key> read_keys(const ModelFiles& model, const TableLayout& table) {
  std::vector<Key> keys;
  for (const SafetensorsReader& part : model.tables()) {
    const std::vector<Key> more = keys_of_part(part, table);
    keys.insert(keys.end(), more.begin(), more.end());
  }
  if (!model.parts.empty()) std::ranges::sort(keys);
  return keys;
}

MappedTable map_table(const SafetensorsReader& model, const TableLayout& table) {
  const uint64_t rows = model.rows(TableTensors::name(table, "keys"));
  const TableTensors tensors(table, Optimizer(), rows);
  return {model.map<Key>(tensors.keys), packed(model.map<float>(tensors.weights).data(), rows, table.width())};
}

RowBlock read_weights(const ModelFiles& model, const TableLayout& table) {
  RowBlock block{.keys = read_keys(model, table)};
  block.values.resize(block.keys.size() * table.width());
  for (const SafetensorsReader& part : model.tables()) {
    const MappedTable rows = map_table(part, table);
    size_t place = 0;
    for (size_t row = 0; row < rows.keys.size(); ++row, ++place) {
      // Both lists of keys ascend.
      while (place < block.keys.size() && block.keys[place] != rows.keys[row]) ++place;
      if (place == block.keys.size())
        throw IoError("the checkpoint is damaged: the keys of table {} are not in order", quote(table.name));
      std::copy_n(rows.weights.row(row), table.width(), &block.values[place * table.width()]);
    }
  }
  return block;
}

std::vector<float> read_dense_weights(const SafetensorsReader& model, const DenseParameter& parameter) {
  const DenseTensors tensors(parameter, {});
  model.expect(tensors.weights);
  std::vector<float> weights(parameter.size());
  model.read(tensors.weights.name, 0, std::span(weights));
  return weights;
}

}  // namespace rectool
