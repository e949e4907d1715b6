#pragma once

#include "core/base/error.h"

namespace rectool {

// Ends training at a step whose loss or gradient has overflowed. `where` may say which rows are to blame.
[[noreturn]] inline void fail_on_overflow(uint64_t step, std::string_view what, std::string_view where = "") {
  throw DivergenceError(
      "training diverged at step {}: the {} is not finite, and that step is not saved{}{}\n  give large dense features "
      "`transform: log1p`, lower train.optimizer.lr, or set train.clip_norm",
      step, what, where.empty() ? "" : "\n  ", where);
}

}  // namespace rectool
