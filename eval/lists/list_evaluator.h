#pragma once

#include "eval/lists/list_test_set.h"
#include "eval/metrics/evaluation.h"

namespace rectool {

// It measures the lists of towers that are being trained. The arguments must outlive it.
class ListEvaluator final : public Evaluator {
 public:
  ListEvaluator(const RunContext& context, Towers& towers, const TowerInputs& inputs, const Histories& histories,
                const ListTestSet& test_set, SplitName split)
      : context_(context),
        towers_(towers),
        inputs_(inputs),
        histories_(histories),
        test_set_(test_set),
        split_(std::move(split)) {}

  SplitName split() const override { return split_; }
  EvalResult measure() override {
    const auto pull = [&](const KeySets& keys) -> Parameters& { return context_.store.pull(keys, Access::kRead); };
    Recommender recommender(towers_, inputs_, histories_, pull, context_.pool);
    return {.totals = {.rows = test_set_.rows()}, .metrics = test_set_.measure(recommender, context_.group)};
  }

 private:
  const RunContext& context_;
  Towers& towers_;
  const TowerInputs& inputs_;
  const Histories& histories_;
  const ListTestSet& test_set_;
  SplitName split_;
};

}  // namespace rectool
