#pragma once

#include <functional>

#include <stdexcept>
#include "core/data/schema.h"
#include "core/params/layout.h"
#include "core/params/optimizer.h"
#include "kernels/matrix.h"

namespace rectool {

// Parts that each have keys of one table, and at most `most(table)` of them.
std::vector<KeySets> cut_into_parts(const KeySets& keys, const std::function<size_t(size_t table)>& most);

// Copies of the rows that one batch uses, and their gradients: all tables back to back, in the order of the keys.
class BatchRows {
 public:
  BatchRows() = default;
  BatchRows(BatchRows&&) = default;
  BatchRows& operator=(BatchRows&&) = default;

  // Makes room for the rows in the object's own memory on the host. The values are unspecified.
  void reshape(const Layout& layout, const KeySets& keys);
  // Or in the caller's: `measure` gives the floats that the weights need, and the gradients too.
  size_t measure(const Layout& layout, const KeySets& keys);
  void place(float* weights, float* gradients) {
    weights_ = weights;
    gradients_ = gradients;
  }

  size_t count() const { return count_; }
  size_t first_row(size_t table) const { return tables_[table].first_row; }
  Matrix weights(size_t table) { return view(weights_, table); }
  Matrix gradients(size_t table) { return view(gradients_, table); }
  std::span<const float> all_weights() const { return {weights_, floats_}; }
  Matrix all_gradients() { return packed(gradients_, 1, floats_); }

  // Calls take(first_row, weights, gradients) for each run of tables of one width, which is one matrix.
  template <class Take>
  void for_each_width(const Take& take) {
    for (size_t first = 0, end = 0; first < tables_.size(); first = end) {
      size_t rows = 0;
      for (; end < tables_.size() && tables_[end].width == tables_[first].width; ++end) rows += tables_[end].rows;
      take(first_row(first), weights(first).row_range(0, rows), gradients(first).row_range(0, rows));
    }
  }

 private:
  struct Extent {
    size_t first_row;
    size_t first_value;
    size_t rows;
    size_t width;
  };

  Matrix view(float* values, size_t table) const {
    return packed(values + tables_[table].first_value, tables_[table].rows, tables_[table].width);
  }

  std::vector<Extent> tables_;
  size_t count_ = 0;
  size_t floats_ = 0;
  float* weights_ = nullptr;
  float* gradients_ = nullptr;
  std::vector<float> own_;
};

// A model gets these from a store for one batch. Gradients are sums over the rows, each times its weight.
struct Parameters {
  float* dense = nullptr;  // laid out as Layout::dense
  float* dense_gradient = nullptr;
  BatchRows rows;
  std::vector<uint64_t> unseen;  // by table: keys without a row, which read as zeros
};

enum class Access {
  kTrain,  // creates the rows of new keys
  kRead,   // changes nothing
};

struct Update {
  double rate_factor = 1;  // from the schedule
  double weight = 0;       // of the rows behind the gradients
};

// Stored rows, by ascending key.
struct RowBlock {
  std::vector<Key> keys;
  std::vector<uint64_t> steps;
  std::vector<float> values;  // for each key, its weights and then their optimizer state

  void append(const RowBlock& other, size_t row, size_t row_floats);
};

// For each table and key, how many updates one example is expected to make to its row.
using RowFrequencies = std::vector<std::vector<double>>;

// Tables whose rows can be saved and loaded.
class RowStore {
 public:
  RowStore(Layout layout, const Optimizers& optimizers) : layout_(std::move(layout)), optimizers_(optimizers) {}
  RowStore(const RowStore&) = delete;
  RowStore& operator=(const RowStore&) = delete;
  virtual ~RowStore() = default;

  const Layout& layout() const { return layout_; }
  const Optimizers& optimizers() const { return optimizers_; }
  // Counts a row's weights and their optimizer's state.
  size_t row_floats(size_t table) const {
    return layout_.tables[table].width() * (1 + state_size(optimizers_.sparse.kind));
  }

  virtual uint64_t row_count(size_t table) = 0;
  virtual void export_rows(size_t table, const std::function<void(const RowBlock&)>& take) = 0;
  virtual void import_rows(size_t table, const RowBlock& rows) = 0;

 private:
  Layout layout_;
  Optimizers optimizers_;
};

class PartServers;

// Owns the parameters and their optimizers, wherever they are. One thread calls at a time.
class ParameterStore : public RowStore {
 public:
  using RowStore::RowStore;

  // The result is valid until the next pull.
  virtual Parameters& pull(const KeySets& keys, Access access) = 0;
  // Takes one optimizer step with the gradients written to the last pull. It may complete later.
  virtual void push(const Update& update) = 0;
  // True if the store rejects gradients that are not finite, so the caller need not check them. It then throws
  // DivergenceError by the next `drain`.
  virtual bool checks_gradients() const { return false; }
  // All workers call it together. Afterwards every push has been applied, and all see the same parameters.
  virtual void drain() {}
  // Forgets the keys that none of the last `steps` steps has touched, and counts them. All workers call it together,
  // after `drain`.
  virtual uint64_t drop_idle_rows(size_t table, uint64_t steps) = 0;

  // For a model that has only rows, and changes them in place. All workers first name all its keys, together, with the
  // commonest first.
  virtual void create_rows(const KeySets& keys, const RowFrequencies& /*frequencies*/) { borrow_rows(keys); }
  // The rows of the keys, all tables back to back: the real ones or copies. Valid until `commit_rows`.
  virtual std::span<float* const> borrow_rows(const KeySets& /*keys*/) {
    throw std::logic_error("this store lends no rows");
  }
  // Ends a step. `summed_rate` is the learning rate times the examples of all workers, and the same on each of them.
  virtual void commit_rows(double /*summed_rate*/) {}
  // True if borrowed rows stay valid, so that the caller need not borrow them again.
  virtual bool rows_are_stable() const { return false; }

  // For checkpoints: the dense weights, and then each plane of their optimizer state.
  virtual std::vector<float> export_dense() = 0;
  virtual void import_dense(std::span<const float> planes, uint64_t step) = 0;
  // All workers call it together, after one of them has imported.
  virtual void share_imported() {}
  // Returns null unless the rows are on servers.
  virtual PartServers* part_servers() { return nullptr; }
};

// Gives how many rows of that many floats go in one RowBlock.
inline size_t rows_per_block(size_t row_floats) { return ceil_div(size_t{1} << 18, row_floats + 4); }

}  // namespace rectool
