#pragma once

#include "core/config/section.h"
#include "core/data/schema.h"

namespace rectool {

Names preset_names();

// Reads a named model's options and returns its `layers`, just as a user could have written them.
Node expand_preset(std::string_view name, Section& model, const Schema& schema);

// Says whether that is a well-known model which rectool does not have. Such a name is not taken for a typo.
bool is_model_elsewhere(std::string_view name);

}  // namespace rectool
