#pragma once

#include "cli/job/serving/list_service.h"
#include "cli/job/serving/row_service.h"

namespace rectool {

// A saved model of either kind, ready for any number of threads. It needs its files no more.
class LoadedModel {
 public:
  // Each call works on so many `threads`.
  LoadedModel(const SavedModel& saved, size_t threads, Log& log);

  const std::string& checkpoint() const { return checkpoint_; }
  const std::string& type() const { return type_; }
  bool retrieves() const { return lists_.has_value(); }
  // Each is a ConfigError if the model is of the other kind.
  RowService& rows();
  ListService& lists();

 private:
  std::string checkpoint_;
  std::string type_;
  std::optional<RowService> rows_;
  std::optional<ListService> lists_;
};

}  // namespace rectool
