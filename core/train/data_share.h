#pragma once

#include "core/data/batch_stream.h"
#include "core/train/run_context.h"

namespace rectool {

// Describes what one worker reads of a dataset.
struct DataShare {
  DatasetPtr data;
  StreamOptions options;
};

// Gives the dataset with an index of its blocks, if the workers share its rows and that would save them work. All
// workers call it together.
DatasetPtr with_block_index(const DatasetPtr& data, const WorkerContext& context);

// In a round every worker takes one batch. Those who make one update together share the batch size.
DataShare share_for_training(const DatasetPtr& data, bool is_shuffled, const WorkerContext& context);
// For a pass in the order of the files, in which the workers do not keep step. Some batches may be empty.
DataShare share_for_reading(const DatasetPtr& data, size_t batch_size, DataSplit split, const Collective& group);

}  // namespace rectool
