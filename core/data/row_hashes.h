#pragma once

#include "core/data/batch.h"

namespace rectool {

// Gives each row of an unfinished batch a hash of its features and its time, which is the same whatever format and
// spelling the row came in. Runs store these hashes, so the function must not change.
//
// The label is left out, so that rows which a model cannot tell apart have one hash. So are slots that were added to a
// trained model, so that a row stays the one that an earlier run saw.
void hash_rows(const Schema& schema, const std::vector<std::vector<Key>>& keys_by_slot, BatchContents& batch);

}  // namespace rectool
