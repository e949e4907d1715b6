#include "core/retrieval/retrieval_learner.h"

#include <cmath>
#include "core/params/divergence.h"

namespace rectool {
namespace {

// The uses of the run's seed.
enum : uint64_t { kPlanStream, kTowerDropoutStream };

}  // namespace

RetrievalLearner::RetrievalLearner(const RunContext& context, Towers& towers, const TrainConfig& config,
                                   const Data& data)
    : context_(context),
      towers_(towers),
      data_(data),
      builder_(data.inputs, data.histories, towers.head(), data.drops_seen),
      options_{data.role, towers.head().options.targets, config.batch_size, config.seed, towers.head().window()},
      seed_(config.seed),
      schedule_(config.schedule_for([&] { return EpochPlan(data.histories, options_).steps().size(); })) {
  if (options_.window && !data.histories.is_ordered()) {
    throw DataError(
        "{}: all the events to train on have the same time, and this model learns from their order\n  use two_tower",
        shown(data.files.front()));
  }
}

std::string RetrievalLearner::describe_step() const {
  return fmt::format("they share each batch of {} events", options_.batch_size);
}

// The jobs use the plan, so none may outlive it. Their errors no longer matter.
void RetrievalLearner::abandon_batches() noexcept {
  for (; !ahead_.empty(); ahead_.pop_front()) {
    try {
      if (ahead_.front().valid()) context_.pool.await(std::move(ahead_.front()));
    } catch (const std::exception&) {
      continue;
    }
  }
}

void RetrievalLearner::start_epoch(uint64_t epoch, uint64_t position) {
  abandon_batches();
  options_.seed = substream(substream(seed_, kPlanStream), epoch);
  plan_.emplace(data_.histories, options_);
  // The skipped rows count as a part of the first step.
  position_ = data_.skipped;
  for (next_step_ = 0; position_ < position && next_step_ < plan_->steps().size(); ++next_step_)
    position_ += plan_->steps()[next_step_].events;
  build_ahead();
}

void RetrievalLearner::build_ahead() {
  const Collective& group = context_.group;
  while (ahead_.size() <= context_.pool.size() && next_step_ + ahead_.size() < plan_->steps().size()) {
    const size_t index = next_step_ + ahead_.size();
    const EpochPlan::Step& step = plan_->steps()[index];
    const size_t first = step.examples.size() * group.rank() / group.size();
    const size_t count = step.examples.size() * (group.rank() + 1) / group.size() - first;
    ahead_.push_back(context_.pool.submit([this, &step, first, count, seed = substream(options_.seed, index)] {
      return builder_.build(*plan_, step, first, count, seed);
    }));
  }
}

StepResult RetrievalLearner::step(uint64_t number, const TrainState& state, StageClock& clock) {
  clock.enter(Stage::kRead);
  const uint64_t skipped = next_step_ == 0 && context_.group.is_leader() ? data_.skipped : 0;
  if (ahead_.empty()) {
    batch_.emplace(builder_.build(*plan_, {}, 0, 0, 0));
  } else {
    batch_.emplace(context_.pool.help_until_done(std::move(ahead_.front())));
    ahead_.pop_front();
    position_ += plan_->steps()[next_step_++].events;
    build_ahead();
  }

  clock.enter(Stage::kPull);
  Parameters& parameters = context_.store.pull(batch_->users->keys, Access::kTrain);

  clock.enter(Stage::kForward);
  towers_.forward(*batch_, parameters, substream(substream(seed_, kTowerDropoutStream), number));

  clock.enter(Stage::kBackward);
  towers_.backward();
  if (!context_.store.checks_gradients() && !has_finite_gradient(parameters, towers_.graph().layout, context_.backend))
    fail_on_overflow(number, "gradient");

  clock.enter(Stage::kPush);
  context_.store.push({schedule_.in_run(number, state.first_step, state.rate_cuts), batch_->weight});

  clock.enter(Stage::kForward);
  outputs_ = {.rows = batch_->events, .loss = towers_.loss(), .weight = batch_->weight};
  if (!std::isfinite(outputs_.loss)) fail_on_overflow(number, "loss");
  return {.outputs = outputs_,
          .skipped = skipped,
          .position = position_,
          .excluded = data_.held_out,
          .progress = static_cast<double>(next_step_) / static_cast<double>(std::max<size_t>(plan_->steps().size(), 1)),
          .more_rows = !ahead_.empty()};
}

std::string RetrievalLearner::explain_empty_epoch(const EpochTotals& totals) const {
  return fmt::format("{}: nothing to train on: of {}, {} held out, {} skipped and {} of weight 0{}",
                     shown(data_.files.front()), count_of(totals.trained + totals.skipped + totals.held_out, "row"),
                     totals.held_out, totals.skipped, totals.trained,
                     data_.drops_seen ? ", or repeats, which eval.seen: drop leaves out" : "");
}

}  // namespace rectool
