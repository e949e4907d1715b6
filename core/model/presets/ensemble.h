#pragma once

#include "core/config/node.h"

namespace rectool {

// Gives the layers of that many copies of a model, under the same heads. Each member has its own parameters and its
// own dropout, and so makes its own errors, which the mean of their scores partly cancels. The first keeps the names
// of the model's layers.
Node as_ensemble(const Node& layers, size_t members);

// Adds a member of another kind to a model with one head. Its `own` layers end in `logit`, and it
// counts as `votes` of the others.
void add_member(Node& layers, const Node& own, const std::string& logit, size_t votes);

// Says whether that is the name of a layer of a member other than the first.
bool is_of_later_member(std::string_view layer);

}  // namespace rectool
