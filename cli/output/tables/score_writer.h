#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/base/log.h"
#include "core/data/batch.h"

namespace rectool {

// Some columns of a matrix that has a row for each of a batch's.
struct Scores {
  std::span<const float> values;
  size_t first;
  size_t width;
};

// Makes the bytes that `predict` writes: a row for each record, with its kept columns and then its scores. A record
// that was skipped has no scores.
class ScoreWriter {
 public:
  ScoreWriter() = default;
  ScoreWriter(const ScoreWriter&) = delete;
  ScoreWriter& operator=(const ScoreWriter&) = delete;
  virtual ~ScoreWriter() = default;

  // The first call's bytes include any header, so that an early error leaves no output.
  virtual std::string add(const Batch& batch, const std::vector<Scores>& scores) = 0;
  virtual std::string finish(Log& log) = 0;
};

}  // namespace rectool
