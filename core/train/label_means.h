#pragma once

#include "core/data/batch.h"
#include "core/train/run_context.h"

namespace rectool {

// Starts the bias before each number label's head at the label's mean in a sample. From zero, the embeddings
// would learn the mean sooner than the bias, and a key without a row would then score far below it. All workers call it
// together, before the first step.
void start_at_label_means(const RunContext& context, const Graph& graph, const Batch& sample);

}  // namespace rectool
