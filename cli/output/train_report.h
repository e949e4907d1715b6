#pragma once

#include "core/checkpoint/run_directory.h"
#include "core/train/stages.h"

// What `train` reports at its end.
namespace rectool {

// `new_rows` and `seconds` are this process's.
void write_result(const TrainState& state, const RunDirectory& run, const StageSeconds& stages, uint64_t new_rows,
                  double seconds, Json& json);
void write_tables(const TrainState& state, ParameterStore& store, Json& json);
std::string describe_result(const TrainState& state, std::string_view unit, const Json& result);

}  // namespace rectool
