#pragma once

#include "core/data/dataset.h"

namespace rectool {

// Gives the records of a block of Arrow rows their packed form, a column at a time and without making text of numbers.
// It is only a faster way. It takes the usual valid values, and leaves any other record as it is, for the TextDecoder.
void pack_arrow_rows(const Dataset& dataset, Block& block);

}  // namespace rectool
