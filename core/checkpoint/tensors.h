#pragma once

#include <array>
#include "core/checkpoint/safetensors.h"
#include "core/params/key_ranges.h"
#include "core/params/store.h"

// A store's contents as two safetensors files: the model, which is all that inference needs, and the optimizer's
// state. docs/checkpoints.md describes them.
namespace rectool {

// One pair of files. Its writers throw DivergenceError rather than write a value that is not finite.
struct TensorPaths {
  Path model;
  Path optimizer;
};

// The model file and the optimizer file. They have been written, and may not be on disk yet.
using TensorFiles = std::array<File, 2>;

enum class TablesGo { kWithTheRest, kInParts };
[[nodiscard]] TensorFiles write_tensors(ParameterStore& store, const Schema& schema, uint64_t step,
                                        const TensorPaths& paths, TablesGo tables_go);
// Writes the tables alone.
[[nodiscard]] TensorFiles write_tables(RowStore& store, uint64_t step, const TensorPaths& paths);

// How a checkpoint is loaded.
struct Loading {
  uint64_t step = 0;  // The store is as if the checkpoint had been saved then.
  // Those of the checkpoint's config. Without them no state is loaded, and the store's optimizers must need none.
  std::optional<Optimizers> saved_optimizers;
};

// One pair of files, and what it takes to understand them.
struct SavedTensors {
  SafetensorsReader model;
  std::optional<SafetensorsReader> optimizer;
  int format = 0;
  uint64_t step = 0;
};

// The parameters of slots that have been added since keep their first values.
void read_dense(const SavedTensors& saved, const Loading& loading, ParameterStore& store);
// Loads the rows whose keys are in the range, and counts them.
uint64_t read_tables(const SavedTensors& saved, const Loading& loading, KeyRange range, RowStore& store);

// The files that have a model's weights. Each of `tables` has one range of the keys of every table.
struct ModelFiles {
  SafetensorsReader rest;
  std::vector<SafetensorsReader> parts;

  std::span<const SafetensorsReader> tables() const { return parts.empty() ? std::span(&rest, 1) : std::span(parts); }
};

void read_vocabularies(const SafetensorsReader& model, Schema& schema);
Vocabulary read_words(const SafetensorsReader& model);
// A table as it lies in the file. It is valid while the reader exists.
struct MappedTable {
  std::span<const Key> keys;
  ConstMatrix weights;
};
MappedTable map_table(const SafetensorsReader& model, const TableLayout& table);

// A whole table by ascending key, without steps or state.
RowBlock read_weights(const ModelFiles& model, const TableLayout& table);
// The keys are in ascending order.
std::vector<Key> read_keys(const ModelFiles& model, const TableLayout& table);
std::vector<float> read_dense_weights(const SafetensorsReader& model, const DenseParameter& parameter);

}  // namespace rectool
