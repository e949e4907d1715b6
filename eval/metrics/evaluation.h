#pragma once

#include "eval/metrics/eval_config.h"
#include "eval/metrics/health.h"

namespace rectool {

// All the evaluators of a job, and what they have seen.
class Evaluation {
 public:
  enum class Mode { kExact, kRunning };

  Evaluation(const EvalConfig& config, Mode mode);

  // Without a batch, only the loss counts.
  void add(const Batch* batch, const Outputs& outputs);
  // Adds some of the rows, but not their loss.
  void add_rows(const Batch& batch, const Outputs& outputs, size_t first, size_t count);
  // `other` must have been made with the same arguments.
  void merge(const Evaluation& other);
  // Gives rank 0 what all the workers have seen. They call it together.
  void gather(Collective& group);
  void clear();

  MetricValues report() { return report_of(false); }
  MetricValues health_signals() { return report_of(true); }
  std::vector<LabelScores> scores();
  std::optional<double> mean_loss() const;

 private:
  struct Entry {
    size_t label;
    MetricPtr metric;
    bool is_health_signal;
    MetricState state;
  };

  MetricValues report_of(bool is_health_signal);

  std::vector<Entry> entries_;
  double loss_ = 0;
  double weight_ = 0;
};

struct EvalResult {
  ScoreTotals totals;
  MetricValues metrics;
  // Only rank 0 has these two.
  std::vector<LabelScores> scores;
  MetricValues health_signals;
};

// The exact metrics of `data`. `rows` names it in warnings. All workers call it together, and get the same result.
EvalResult evaluate(const RunContext& context, Model& model, const DatasetPtr& data, const EvalConfig& config,
                    HealthChecks& health, std::string_view rows,
                    const std::function<void(const Batch&, const Outputs&)>& watch = {});

// Measures a run's model, as it is now, on its validation data.
class Evaluator {
 public:
  Evaluator() = default;
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  virtual ~Evaluator() = default;

  virtual SplitName split() const = 0;
  // All workers call it together, and get the same metrics.
  virtual EvalResult measure() = 0;
};

// It measures the predictions of labels. The arguments must outlive it.
class LabelEvaluator final : public Evaluator {
 public:
  LabelEvaluator(const RunContext& context, Model& model, DatasetPtr data, const EvalConfig& config,
                 HealthChecks& health)
      : context_(context), model_(model), data_(std::move(data)), config_(config), health_(health) {}

  SplitName split() const override { return data_->split_name(); }
  EvalResult measure() override { return evaluate(context_, model_, data_, config_, health_, "validation"); }

 private:
  const RunContext& context_;
  Model& model_;
  DatasetPtr data_;
  const EvalConfig& config_;
  HealthChecks& health_;
};

}  // namespace rectool
