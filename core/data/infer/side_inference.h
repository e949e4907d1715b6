#pragma once

#include "core/data/data_config.h"
#include "core/data/infer/column_kind.h"

namespace rectool {

// For a model that retrieves items, whose features are the columns of its side files. It marks each slot of the `data`
// section with its side and, if the config asks for inference, declares the other columns. The columns of a sample of
// the side files are added to `sampled`.
std::vector<ColumnChoice> infer_side_slots(const DataConfig& config, Node& data, DataSample& sampled, Log& log);

}  // namespace rectool
