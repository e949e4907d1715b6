#pragma once

#include "core/data/schema.h"

namespace rectool {

// Reads the `vocab` file of each slot that has one: a value per line.
void load_vocabularies(Schema& schema);

}  // namespace rectool
