#pragma once

#include "cli/job/job_data.h"
#include "cli/job/train_plan.h"
#include "core/data/events/event_log.h"
#include "eval/lists/list_test_set.h"

namespace rectool {

struct TrainingEvents {
  EventLog log;
  StoredEvents stored;
};

// Reads a job's events, holds some out, and describes their users and items. If the job has a `parent`, the log goes on
// from that one's.
EventLog read_training_events(const Job& job, const DatasetPtr& data, const Checkpoint* parent, Log& log);

// Decides what the job leaves to its events: whether seen items are dropped, and the temperature.
void adapt_to_events(Job& job, const EventLog& events, Log& log);

// Rank 0 reads the events, or takes those of the run that is resumed, and gives them to the others. It also adapts
// the job to them. All workers call it together.
TrainingEvents share_training_events(TrainPlan& plan, const DatasetPtr& data, Collective& group, Log& log);

// Gives the events that a run is validated on: those of the `valid` files, which may be null, or else the held-out
// ones.
LaterEvents validation_events(const EventLog& events, const DatasetPtr& valid, ThreadPool& pool, Log& log);

// Gives a phrase such as "316,075 events, 3,974 users and 3,612 items".
std::string describe(const EventLog& events);

}  // namespace rectool
