#include "core/scoring/session.h"

#include "core/base/error.h"

namespace rectool {

Session::Session(std::shared_ptr<const FrozenModel> model, const SessionOptions& options)
    : model_(std::move(model)),
      max_rows_(options.max_rows),
      pool_(options.threads),
      backend_(options.open_backend(pool_)),
      network_(model_->graph(), *backend_, max_rows_, Passes::kForwardOnly),
      parameters_(*model_, *backend_, pool_) {}

const Outputs& Session::score(const Batch& batch) {
  if (batch->rows > max_rows_)
    throw DataError("a batch of {} is over this session's limit of {}", count_of(batch->rows, "row"), max_rows_);
  return network_.predict(batch, parameters_.pull(network_.keys_of(batch)), model_->schema());
}

}  // namespace rectool
