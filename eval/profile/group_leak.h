#pragma once

#include "core/base/log.h"
#include "core/data/data_config.h"
#include "core/data/order/row_sample.h"

namespace rectool {

// Warns of a column, such as a session, whose rows resemble each other and whose values do not come again. A random
// holdout then validates on the rest of sessions that were trained on, which no new data will have.
void warn_of_group_leaks(const RowSample& sample, const DataConfig& config, Log& log);

}  // namespace rectool
