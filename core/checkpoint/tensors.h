#pragma once

#include "core/checkpoint/safetensors.h"
#include "core/params/store.h"

// A store's contents as two safetensors files: the model, which is all that inference needs, and the optimizer's
// state. docs/checkpoints.md describes them.
namespace rectool {

// Throws DivergenceError rather than write a value that is not finite.
void write_tensors(ParameterStore& store, const Schema& schema, uint64_t step, const Path& model_file,
                   const Path& optimizer_file);

// The optimizers' state, and what it takes to understand it.
struct SavedState {
  SafetensorsReader file;
  Optimizers optimizers;
  int format = 0;
  uint64_t step = 0;
};

// Without `state`, the store's optimizers must be ones that have none. The parameters of slots that have been added
// since keep their first values. Returns the number of rows loaded.
uint64_t read_tensors(const SafetensorsReader& model, const SavedState* state, uint64_t step, ParameterStore& store);

void read_vocabularies(const SafetensorsReader& model, Schema& schema);
Vocabulary read_words(const SafetensorsReader& model);
// A table as it lies in the file. It is valid while the reader exists.
struct MappedTable {
  std::span<const Key> keys;
  ConstMatrix weights;
};
MappedTable map_table(SafetensorsReader& model, const TableLayout& table);

// A whole table, without steps or state.
RowBlock read_weights(const SafetensorsReader& model, const TableLayout& table);
// The keys are in ascending order.
std::vector<Key> read_keys(const SafetensorsReader& model, const TableLayout& table);
std::vector<float> read_dense_weights(const SafetensorsReader& model, const DenseParameter& parameter);

}  // namespace rectool
