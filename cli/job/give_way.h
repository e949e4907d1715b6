#pragma once

#include "core/config/node.h"

namespace rectool {

// Lets a config give way to the settings that were typed over it: what applies only with a value that they replace is
// then no error. A config that `check-data` or a run wrote has every such key.
void give_way(Node& config, const Node& typed);

}  // namespace rectool
