#include "core/scoring/frozen_model.h"

#include "core/data/data_config.h"
#include "core/model/graph_reader.h"

namespace rectool {

std::shared_ptr<const PastRows> load_past_rows(const Checkpoint& checkpoint, const Schema& schema) {
  if (!schema.builds_histories()) return nullptr;
  return std::make_shared<const PastRows>(PastRows::from_bytes(checkpoint.load_events(), schema));
}

FrozenModel::FrozenModel(const Checkpoint& checkpoint) : tensors_(checkpoint.open_model()) {
  const Node config = checkpoint.config();
  const Node layers = checkpoint.graph_config();
  if (layers.find("layers") == nullptr)
    throw ConfigError("word2vec predicts nothing\n  get its vectors with `rectool export`");
  Node resolved;
  schema_ = read_data_config(Section(config, resolved).section("data"), false).schema;
  read_vocabularies(tensors_.rest, schema_);
  graph_ = read_model_config(Section(layers, resolved.child("model"), "model"), schema_).graph;
  past_ = load_past_rows(checkpoint, schema_);

  for (const DenseParameter& parameter : graph_->layout.dense) {
    const std::vector<float> weights = read_dense_weights(tensors_.rest, parameter);
    dense_.insert(dense_.end(), weights.begin(), weights.end());
  }
  for (const TableLayout& layout : graph_->layout.tables) {
    Parts& parts = tables_.emplace_back();
    for (const SafetensorsReader& file : tensors_.tables()) parts.emplace_back(map_table(file, layout));
  }
}

FrozenModel::IndexedPart::IndexedPart(const MappedTable& rows) : MappedTable(rows) {
  constexpr size_t kKeysAhead = 16;
  for (size_t row = 0; row < keys.size(); ++row) {
    if (row + kKeysAhead < keys.size()) index.prefetch(keys[row + kKeysAhead]);
    index.insert(keys[row], row);
  }
}

uint64_t FrozenModel::table_rows() const {
  uint64_t rows = 0;
  for (const Parts& parts : tables_) {
    for (const IndexedPart& part : parts) rows += part.keys.size();
  }
  return rows;
}

// It makes three passes, so that the cache misses of different keys overlap.
size_t FrozenModel::look_up(size_t table, std::span<const Key> keys, Matrix out) const {
  for (const Key key : keys) part_of(table, key).index.prefetch(key);
  for (const Key key : keys) {
    const IndexedPart& stored = part_of(table, key);
    const uint32_t likely = stored.index.find(key, [](uint32_t) { return true; });
    if (likely == KeyIndex::kAbsent) continue;
    prefetch(&stored.keys[likely]);
    prefetch(stored.weights.row(likely));
  }
  size_t unseen = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    const IndexedPart& stored = part_of(table, keys[i]);
    const uint32_t row = stored.find(keys[i]);
    if (row == KeyIndex::kAbsent) {
      std::fill_n(out.row(i), out.cols, 0.0F);
      ++unseen;
    } else {
      std::copy_n(stored.weights.row(row), out.cols, out.row(i));
    }
  }
  return unseen;
}

}  // namespace rectool
