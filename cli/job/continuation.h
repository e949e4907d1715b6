#pragma once

#include "cli/job/job.h"

// Jobs that start from what another run saved: a resume, and `train.init_from`.
namespace rectool {

// A saved config for the flags to change.
Node saved_as_base(Node saved);
// The same for a run that has its own data and directory.
Node parent_as_base(Node saved, const Node& typed);

// Puts the saved slots, labels and model under what `config` says of them, and the optimizers if it has none.
void inherit_model(Node& config, const Node& saved);

// The first setting that `binds` and that differs, as "KEY was X and is now Y".
std::optional<std::string> first_change(const Job& saved, const Job& job, bool (*binds)(std::string_view key));
// Whether the stored tensors would not fit, or would mean something else, with another value of the key.
bool shapes_parameters(std::string_view key);

}  // namespace rectool
