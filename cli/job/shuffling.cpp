#include "cli/job/shuffling.h"

#include <algorithm>

#include "core/data/order/shuffled_copy.h"

namespace rectool {
namespace {

DatasetPtr with_shuffled_copy(const DatasetPtr& data, const WorkerContext& context) {
  const Collective& group = context.group;
  const DatasetPtr own =
      context.cluster.data_split == DataSplit::kFiles ? every_nth_file(*data, group.rank(), group.size()) : data;
  auto shuffled = std::make_shared<Dataset>(*data);
  shuffled->shuffled = std::make_shared<const ShuffledCopy>(own, context.pool);
  return shuffled;
}

}  // namespace

DatasetPtr shuffle_if_ordered(const DatasetPtr& data, const Job& job, const std::optional<std::string>& ordered_by,
                              TrainState& state, const WorkerContext& context) {
  // With a limit on the steps, a command need never end.
  const bool may_be_endless = job.data.reading.pipe && job.train.max_steps;
  if (!ordered_by || may_be_endless) return state.shuffles_all ? with_shuffled_copy(data, context) : data;
  const std::string& column = *ordered_by;
  context.log.info("the rows are ordered by {}, so they are shuffled through a temporary copy", quote(column));
  DatasetPtr shuffled;
  std::string failure;
  try {
    shuffled = with_shuffled_copy(data, context);
  } catch (const IoError& error) {
    failure = error.what();
  }
  failure = context.group.first_given(failure);
  state.shuffles_all = failure.empty();
  if (state.shuffles_all) return shuffled;
  context.log.warn(
      "not_shuffled",
      "the rows are ordered by {}, but only neighbours are shuffled: {}; set TMPDIR to a disk with room for the data",
      quote(column), failure);
  return data;
}

}  // namespace rectool
