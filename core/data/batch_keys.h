#pragma once

#include "core/data/batch.h"
#include "core/data/dataset.h"

namespace rectool {

// Turns each slot's keys into indices among the different keys of its table, less those that the dataset's filter
// refuses.
void index_keys(const Dataset& dataset, const std::vector<std::vector<Key>>& by_slot, BatchContents& batch);

}  // namespace rectool
