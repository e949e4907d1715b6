#include "cli/job/serving/loaded_model.h"

namespace rectool {

LoadedModel::LoadedModel(const SavedModel& saved, size_t threads, Log& log)
    : checkpoint_(saved.checkpoint.directory().string()), type_(saved.job.resolved.find_dotted("model.type")->text) {
  if (saved.job.data.schema.is_retrieval) {
    lists_.emplace(saved, threads, log);
  } else {
    rows_.emplace(saved, threads, log);
  }
}

RowService& LoadedModel::rows() {
  if (!rows_)
    throw ConfigError("the model, {}, retrieves items and scores no rows; ask it to recommend", printable(type_));
  return *rows_;
}

ListService& LoadedModel::lists() {
  if (!lists_) throw ConfigError("the model, {}, scores rows and does not retrieve items", printable(type_));
  return *lists_;
}

}  // namespace rectool
