#pragma once

#include "core/base/log.h"
#include "core/paddlerec/file.h"

// PaddleRec's configs as rectool's. Nothing outside this folder knows their keys. docs/paddlerec.md has the mapping.
namespace rectool {

// `model` is --model, and `typed` the native settings that the user gave beside the file, which the caller applies. It
// reads the first rows of the data, and `for_training` refuses ids there that are out of range.
Node translate_job(PaddleRecFile& file, const std::optional<std::string>& model, const Node& typed, bool for_training,
                   Log& log);

// Where the run is and on what device to evaluate it; and `data`, on what.
Node translate_evaluation(PaddleRecFile& file, std::vector<Path>& data, Log& log);

}  // namespace rectool
