#pragma once

#include <string>
#include <vector>

#include "core/base/log.h"
#include "core/config/node.h"
#include "core/data/data_config.h"
#include "core/data/infer/column_kind.h"

namespace rectool {

// Declares, in the `data` section, every column that `config` does not
// name. If the job `extends_model`, its new slots are marked as added, and it keeps its time column or lack of one.
std::vector<ColumnChoice> infer_columns(const DataConfig& config, const DataSample& sample, bool extends_model,
                                        Node& data, Log& log);

// Gives a table of the choices, with their reasons and the settings that change them.
std::string describe(const std::vector<ColumnChoice>& choices);

}  // namespace rectool
