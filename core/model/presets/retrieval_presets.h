#pragma once

#include "core/config/section.h"
#include "core/data/schema.h"

namespace rectool {

// Reads the options of the model `two_tower`, and returns its layers. The schema is that of the data.
Node expand_two_tower(Section& model, const Schema& schema);

}  // namespace rectool
