#pragma once

#include "core/config/section.h"
#include "core/data/schema.h"

namespace rectool {

inline bool is_retrieval_preset(std::string_view name) { return name == "two_tower" || name == "sasrec"; }

// Reads the options of such a model and returns its `layers`, just as a user could have written them.
Node expand_retrieval_preset(std::string_view name, Section& model, const Schema& schema);

}  // namespace rectool
