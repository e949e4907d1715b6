#pragma once

#include "cli/job/given_config.h"

namespace rectool {

// This file makes the config of a run that continues another, with `train.init_from`, or that resumes.

// Without a config file, the new run takes its settings from the parent, and the typed ones over those.
Node continued_config(const Node& parent, const GivenConfig& given);

// Puts the saved slots, labels and model under what `config` says of them. It adds the saved optimizers if `config` has
// none.
void inherit_model(Node& config, const Node& saved);

// Marks the slots that the saved run does not have.
void mark_added_slots(Node& config, const Node& saved);

// For a resume whose config would infer its slots again: takes what the run inferred when it started.
void inherit_inferred(Node& config, const Node& saved);

// Copies those of the dotted keys that `saved` has and `config` lacks.
void inherit_if_absent(Node& config, const Node& saved, std::initializer_list<std::string_view> keys);

}  // namespace rectool
