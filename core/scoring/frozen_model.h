#pragma once

#include "core/checkpoint/checkpoint.h"
#include "core/checkpoint/tensors.h"
#include "core/data/history/past_rows.h"
#include "core/data/key_index.h"
#include "core/model/graph.h"
#include "core/params/key_ranges.h"

namespace rectool {

// It is null unless the schema builds histories.
std::shared_ptr<const PastRows> load_past_rows(const Checkpoint& checkpoint, const Schema& schema);

// A trained model that never changes, so any number of threads can share it, each through a Session. It needs only its
// checkpoint, and stays usable if that is removed. The tables are mapped from the file and not copied.
class FrozenModel {
 public:
  // A damaged checkpoint is an IoError, and one of word2vec is a ConfigError.
  explicit FrozenModel(const Checkpoint& checkpoint);

  const Schema& schema() const { return schema_; }
  const std::shared_ptr<const Graph>& graph() const { return graph_; }
  const std::shared_ptr<const PastRows>& past() const { return past_; }
  // The dense weights are laid out as in the graph's Layout.
  std::span<const float> dense() const { return dense_; }
  uint64_t table_rows() const;

  bool has_key(size_t table, Key key) const { return part_of(table, key).find(key) != KeyIndex::kAbsent; }
  // Copies the weights of each key to its row of `out`. A key without a row gets zeros. Returns how many did.
  size_t look_up(size_t table, std::span<const Key> keys, Matrix out) const;

 private:
  struct IndexedPart : MappedTable {
    explicit IndexedPart(const MappedTable& rows);
    uint32_t find(Key key) const {
      return index.find(key, [&](uint32_t row) { return keys[row] == key; });
    }

    KeyIndex index;
  };
  using Parts = std::vector<IndexedPart>;

  const IndexedPart& part_of(size_t table, Key key) const {
    const Parts& parts = tables_[table];
    return parts[parts.size() > 1 ? range_of(key, parts.size()) : 0];
  }

  ModelFiles tensors_;
  Schema schema_;
  std::shared_ptr<const Graph> graph_;
  std::shared_ptr<const PastRows> past_;
  std::vector<float> dense_;
  std::vector<Parts> tables_;
};

}  // namespace rectool
