#pragma once

#include "core/checkpoint/journal.h"
#include "core/train/observer.h"

namespace rectool {

// Writes the whole job's training loss to a journal, as the means of stretches that lengthen with the run: a hundred
// steps give 40 points, and a million 200. It does not make the workers wait for each other.
class LossCurve final : public Observer {
 public:
  LossCurve(Journal journal, const TrainState& start)
      : journal_(std::move(journal)), written_step_(start.step), seen_(start.current) {}

  void after_step(const StepResult& step, const TrainState& state) override;
  void after_epoch(const TrainState& state) override;
  void after_run(const TrainState& state) override;

 private:
  void accumulate(const EpochTotals& totals);
  void write_stretch(uint64_t step);

  Journal journal_;
  uint64_t written_step_;
  EpochTotals seen_;  // of the current epoch
  EpochTotals stretch_;
};

}  // namespace rectool
