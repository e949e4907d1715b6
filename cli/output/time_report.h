#pragma once

#include "cli/job/train_result.h"

namespace rectool {

// Gives a sentence on the largest cost of a run, and on what would lower it.
std::string advice_on_time(const TrainResult& result);
// Gives the table of stages, followed by that sentence.
std::string describe_time(const TrainResult& result);
void write_time(const TrainResult& result, Json& json);

}  // namespace rectool
