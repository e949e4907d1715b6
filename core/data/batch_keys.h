#pragma once

#include "core/data/batch.h"
#include "core/data/row_spec.h"

namespace rectool {

// Lists each table's different keys, and turns each slot's keys into indices into that list. Keys that the filter
// refuses are left out. The lists start with the `earlier` keys, if there are any.
void index_keys(const RowSpec& spec, const std::vector<std::vector<Key>>& by_slot, const KeySets& earlier,
                BatchContents& batch);

}  // namespace rectool
