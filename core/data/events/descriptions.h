#pragma once

#include "core/data/data_config.h"
#include "core/data/events/entities.h"
#include "core/data/record.h"

namespace rectool {

// Adds the users or items that the side files list, and describes each that they have a row for. The others keep the
// descriptions that they had.
void describe_from_side_files(Entities& entities, Side side, const DataConfig& config);

// Gives a record for each user or item, whose fields are its id and its description. The entities must outlive it.
Block records_of(const Entities& entities, Side side, const DataConfig& config);

}  // namespace rectool
