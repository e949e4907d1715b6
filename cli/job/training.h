#pragma once

#include "cli/job/job_data.h"
#include "cli/job/refit.h"
#include "cli/job/retrieval/training_events.h"
#include "cli/job/runtime.h"
#include "cli/job/train_display.h"
#include "cli/job/train_plan.h"
#include "core/checkpoint/run_writer.h"
#include "core/data/order/row_sample.h"
#include "core/train/admission.h"
#include "core/train/row_recorder.h"
#include "eval/metrics/evaluation.h"

namespace rectool {

// One worker's part of a run, from the time that the cluster has formed. All workers make the same calls.
class Training {
 public:
  // Only rank 0 has a `writer`, and only it reads or writes the run's directory. The arguments must outlive the object.
  Training(const TrainPlan& plan, const ClusterConfig& pace, const JobFiles& files, RunWriter* writer, Cluster& cluster,
           TrainDisplay& display, Log& log);

  TrainResult train_graph(const JobData& opened);
  TrainResult train_retrieval(const JobData& opened, TrainingEvents& shared);
  TrainResult train_word2vec();

 private:
  TrainState restore_state();
  TrainState start_writing();
  RowHistory restore_history() const;
  std::shared_ptr<const PastRows> share_past_rows(const DatasetPtr& train);
  std::optional<std::string> inspect_sample(const Dataset& data) const;
  void guard_parent(const JobData& data, TrainState& state);
  // `train` is the data whose rows are recorded, if they are.
  void run_refit(TrainResult& result, const Dataset* train, const MakeLearner& make_learner);
  TrainResult showing_failure(const std::function<TrainResult()>& work);
  TrainResult run_learner(Learner& learner, TrainState state, const Schema& schema, const Admission& train,
                          Evaluator* evaluator);
  void log_start(const Learner& learner) const;

  const TrainPlan& plan_;
  const Job& job_;
  const JobFiles& files_;
  RunWriter* writer_;
  Cluster& cluster_;
  TrainDisplay& display_;
  Runtime runtime_;
  const RunContext& context_;
  JobRecord record_;
  RunDirectory run_{""};
  HealthChecks health_;
  std::optional<RowRecorder> rows_;  // Only a model of labels has one.
  StoredEvents stored_past_;
  StoredEvents* events_ = nullptr;  // Only one that retrieves items or builds histories has them.
};

}  // namespace rectool
