#pragma once

#include "cli/job/job.h"

namespace rectool {

// This file applies the keys' scopes: what a job takes over from a saved run, and what it may change.

Scope scope_of(std::string_view key);
// Lists the keys that scoring may set, without those below them.
Names keys_open_to_scoring();
// Gives the part of a saved config that is taken over in that use.
Node inherited_config(Node saved, RunUse use);

// A resolved config by dotted key, for comparing two jobs. It lacks the keys in which workers may differ.
using Settings = std::map<std::string, std::string>;
Settings settings_of(const Job& job);
// Adds digests of the files that all workers must share.
void add_files(Settings& settings, const Job& job, const JobFiles& files);

// Finds the first difference that the use does not allow, and gives it as "KEY was X and is now Y".
std::optional<std::string> forbidden_change(const Job& saved, const Job& job, RunUse use);

}  // namespace rectool
