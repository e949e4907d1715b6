#pragma once

#include "core/base/log.h"
#include "core/data/data_config.h"

namespace rectool {

// Looks at the first rows of the training data and declares, in the `data` section, every column that `config` does
// not name. Numbers with fractions are dense. All else is sparse, integers too: an id read as a quantity is the worse
// mistake.
void infer_columns(const DataConfig& config, Node& data, Log& log);

// The slots and labels in a few lines, for people.
std::string describe(const Schema& schema);

}  // namespace rectool
