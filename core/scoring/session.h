#pragma once

#include "core/data/row_writer.h"
#include "core/model/host_backend.h"
#include "core/model/model.h"
#include "core/scoring/frozen_parameters.h"

namespace rectool {

struct SessionOptions {
  size_t max_rows = 256;  // in one batch
  size_t threads = 1;     // including the caller's
  std::function<std::unique_ptr<Backend>(ThreadPool&)> open_backend = make_backend;
};

// Scores rows with a FrozenModel. A session belongs to one thread. It packs the dense weights for its backend once, and
// reuses its buffers from batch to batch.
//
//   RowWriter& rows = session.start_batch(1);
//   rows.start_row(0);
//   rows.add_text(*session.columns().find("user"), "u7");
//   rows.end_row();
//   const Outputs& scores = session.score(rows.finish());
class Session {
 public:
  explicit Session(std::shared_ptr<const FrozenModel> model, const SessionOptions& options = {});

  const Columns& columns() const { return spec_.columns; }
  // Other work, such as reading files, can share the session's threads.
  ThreadPool& pool() { return pool_; }

  // Gives a writer for so many rows, which need no labels. A problem's place is "row:N", counting from 1. The writer is
  // valid until the next call, and its batch while the session exists.
  RowWriter& start_batch(size_t rows);

  // The batch must have the model's schema. The result is valid until the next call.
  const Outputs& score(const Batch& batch);
  // Gives a tensor's values for the last batch.
  std::vector<float> values(TensorId tensor) { return network_.values(tensor); }

 private:
  std::shared_ptr<const FrozenModel> model_;
  size_t max_rows_;
  ThreadPool pool_;
  std::unique_ptr<Backend> backend_;
  Model network_;
  FrozenParameters parameters_;

  RowSpec spec_;
  Source source_{.name = "row"};
  Recycler<BatchContents> batches_;
  RowWriter::KeyLists keys_;
  std::optional<RowWriter> writer_;
};

}  // namespace rectool
