#pragma once

#include "core/data/dataset.h"

namespace rectool {

// For a model whose second label is positive only where its first is. Throws ConfigError if the first rows have it the
// other way round.
void require_click_before_conversion(const Dataset& data);

}  // namespace rectool
