#pragma once

#include "cli/job/saved_model.h"
#include "core/base/recycler.h"
#include "core/data/arrow/c_interface.h"
#include "core/data/text/json_request.h"
#include "core/scoring/request_decoder.h"
#include "core/scoring/score_table.h"
#include "core/scoring/session.h"
#include "core/scoring/slot_counts.h"

namespace rectool {

// A model of labels that stays loaded, and scores raw values. Any number of threads may call it.
class RowService {
 public:
  // It is called between batches, and may throw to give the work up.
  using Poll = std::function<void()>;

  // Each call works on so many `threads`.
  RowService(const SavedModel& saved, size_t threads, Log& log);

  const Schema& schema() const { return model_->schema(); }
  const Dataset& dataset() const { return decoder_.dataset(); }
  SlotCounts::Totals counts() const { return counts_.totals(); }

  // A bad row costs only itself. A request that is past a limit is a LimitError.
  ScoreTable score_request(const RequestRows& request);
  // These two treat a bad row as the job's `data.on_bad_row` says.
  ScoreTable score_files(const std::vector<Path>& files, const Poll& poll, Log& log);
  ScoreTable score_table(ArrowArrayStream& stream, const Poll& poll, Log& log);

 private:
  Job job_;
  std::shared_ptr<const FrozenModel> model_;
  RequestDecoder decoder_;
  SlotCounts counts_;
  Recycler<Session> sessions_;
};

struct LimitError : DataError {
  using DataError::DataError;
};

}  // namespace rectool
