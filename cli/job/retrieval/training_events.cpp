#include "cli/job/retrieval/training_events.h"

#include <cmath>
#include "cli/job/recipe.h"
#include "cli/job/runtime.h"
#include "core/data/events/descriptions.h"
#include "core/data/events/event_reader.h"
#include "core/data/split/holdout_choice.h"
#include "eval/metrics/health.h"

namespace rectool {
namespace {

// Below this share, repeats are more likely to be logging accidents than a habit.
constexpr double kMinRepeatShare = 0.05;

void warn_of_undescribed(const EventLog& events, const Schema& schema, Log& log) {
  std::vector<uint64_t> unmatched(schema.joins.size());
  for (const Side side : kSides) {
    const size_t join = std::ranges::find(schema.joins, schema.id_column(side)) - schema.joins.begin();
    if (join == unmatched.size()) continue;
    unmatched[join] = std::ranges::count_if(events.events, [&](const Event& event) {
      return !events.of(side).is_described(side == Side::kUser ? event.user : event.item);
    });
  }
  warn_of_unmatched(schema, unmatched, events.events.size(), "training", log);
}

// An event's history has only strictly earlier events, so whole dates leave a log of sessions with none.
void warn_of_tied_times(const EventLog& events, const Schema& schema, Log& log) {
  if (!schema.time || !has_order(events.events)) return;
  std::vector<double> first_times(events.users.size(), INFINITY);
  for (const Event& event : events.events) first_times[event.user] = std::min(first_times[event.user], event.time);
  const auto is_later = [&](const Event& event) { return event.time > first_times[event.user]; };
  const auto with_history = static_cast<size_t>(std::ranges::count_if(events.events, is_later));
  const auto users =
      static_cast<size_t>(std::ranges::count_if(first_times, [](double time) { return time < INFINITY; }));
  if (10 * with_history >= events.events.size() - users) return;
  log.warn("tied_times",
           "most users have all their events at one {0}, so only {1} of {2} have a history to be learned from; give a "
           "finer time, or leave it out with --ignore and without --time",
           quote(*schema.time), with_commas(with_history), count_of(events.events.size(), "event"));
}

void decide_on_seen_items(Job& job, const EventLog& events, Log& log) {
  std::optional<bool>& drops_seen = job.eval.ranking->drops_seen;
  if (drops_seen) return;
  const double share = events.repeat_share();
  drops_seen = share < kMinRepeatShare;
  job.resolved.set_dotted("eval.seen", *drops_seen ? "drop" : "keep");
  log.info(
      "{:.1f}% of the events repeat an earlier one's user and item, so lists {} what the user has had (eval.seen={})",
      100 * share, *drops_seen ? "leave out" : "may have", *drops_seen ? "drop" : "keep");
}

// Scores must be able to lift a user's kind of items above the rest of the catalogue, by about the log of how many
// times larger that is. With a wider range than that, a model learns single events by heart.
double suitable_temperature(const EventLog& events) {
  constexpr double kRangePerLog = 1.6;
  std::vector<double> lengths(events.users.size());
  std::vector<bool> has_event(events.items.size());
  for (const Event& event : events.events) {
    ++lengths[event.user];
    has_event[event.item] = true;
  }
  const auto items = static_cast<double>(std::ranges::count(has_event, true));
  double logs = 0;
  for (const Event& event : events.events) logs += std::log(items / lengths[event.user]);
  const double range = std::clamp(kRangePerLog * logs / static_cast<double>(events.events.size()), 4.0, 14.0);
  return std::round(100 / range) / 100;
}

void decide_on_temperature(Job& job, const EventLog& events, Log& log) {
  if (!std::exchange(job.leaves_temperature_open, false)) return;
  const double temperature = suitable_temperature(events);
  Node model = *job.resolved.find("model");
  model.set("temperature", temperature);
  job.model = read_model_config(Section(model, job.resolved.child("model"), "model"), job.data.schema);
  log.info("chosen for the size of the catalogue and of the histories: model.temperature={}", temperature);
}

void decide_on_batch_size(Job& job, const EventLog& events, Log& log) {
  if (!std::exchange(job.leaves_batch_size_open, false)) return;
  job.train.batch_size = retrieval_batch_size(events.events.size());
  job.resolved.set_dotted("train.batch_size", job.train.batch_size);
  log.info("chosen for the number of events: train.batch_size={}", job.train.batch_size);
}

}  // namespace

void adapt_to_events(Job& job, const EventLog& events, Log& log) {
  decide_on_batch_size(job, events, log);
  decide_on_seen_items(job, events, log);
  decide_on_temperature(job, events, log);
}

EventLog read_training_events(const Job& job, const DatasetPtr& data, const Checkpoint* parent, Log& log) {
  ThreadPool pool(thread_count(job));
  std::optional<Holdout> holdout;
  if (job.data.holdout > 0) holdout = choose_holdout(*data, job.data.holdout, job.data.holdout_by, {}, pool, log);
  EventLog events = read_events(data, holdout ? &*holdout : nullptr, pool, log);
  if (parent != nullptr) {
    const EventLog newer = std::exchange(events, EventLog::from_bytes(parent->load_events()));
    events.continue_with(newer);
    if (newer.count(EventRole::kHeldOut) > 0 && events.count(EventRole::kHeldOut) == 0) {
      log.warn("no_fresh_rows",
               "the parent has all the events that could be held out, so nothing is validated; give newer data, or "
               "data.valid");
    }
  }
  for (const Side side : kSides) describe_from_side_files(events.of(side), side, job.data);
  warn_of_undescribed(events, job.data.schema, log);
  warn_of_tied_times(events, job.data.schema, log);
  return events;
}

TrainingEvents share_training_events(TrainPlan& plan, const DatasetPtr& data, Collective& group, Log& log) {
  std::string bytes;
  if (group.is_leader()) {
    bytes = plan.resumed ? plan.resumed->load_events()
                         : read_training_events(plan.job, data, plan.parent ? &*plan.parent : nullptr, log).to_bytes();
  }
  bytes = group.broadcast_in_pieces(bytes);
  TrainingEvents events{EventLog::from_bytes(bytes)};
  if (group.is_leader()) events.stored.bytes = std::move(bytes);
  log.info("the data has {}", describe(events.log));
  adapt_to_events(plan.job, events.log, log);
  return events;
}

LaterEvents validation_events(const EventLog& events, const DatasetPtr& valid, ThreadPool& pool, Log& log) {
  return valid ? later_events(events, read_events(valid, nullptr, pool, log), log) : held_out_events(events);
}

std::string describe(const EventLog& events) {
  return fmt::format("{}, {} and {}", count_of(events.events.size(), "event"), count_of(events.users.size(), "user"),
                     count_of(events.items.size(), "item"));
}

}  // namespace rectool
