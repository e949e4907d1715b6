#pragma once

#include "eval/lists/list_judge.h"
#include "eval/metrics/evaluation.h"

namespace rectool {

// It measures the lists of towers that are being trained. The arguments must outlive it.
class ListEvaluator final : public Evaluator {
 public:
  ListEvaluator(const RunContext& context, Towers& towers, const TowerInputs& inputs, const Histories& histories,
                const ListJudge& judge, SplitName split)
      : context_(context),
        towers_(towers),
        inputs_(inputs),
        histories_(histories),
        judge_(judge),
        split_(std::move(split)) {}

  SplitName split() const override { return split_; }
  EvalResult measure() override {
    const auto pull = [&](const KeySets& keys) -> Parameters& { return context_.store.pull(keys, Access::kRead); };
    Recommender recommender(towers_, inputs_, histories_, pull, context_.pool);
    return {.totals = {.rows = judge_.rows()}, .metrics = judge_.measure(recommender, context_.group)};
  }

 private:
  const RunContext& context_;
  Towers& towers_;
  const TowerInputs& inputs_;
  const Histories& histories_;
  const ListJudge& judge_;
  SplitName split_;
};

}  // namespace rectool
