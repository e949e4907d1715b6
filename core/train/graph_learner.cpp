#include "core/train/graph_learner.h"

#include <cmath>

#include "core/params/divergence.h"
#include "core/train/data_share.h"
#include "core/train/scoring_pass.h"
#include "kernels/random.h"

namespace rectool {
namespace {

// The uses of the run's seed.
enum : uint64_t { kShuffleStream, kDropoutStream };

}  // namespace

GraphLearner::GraphLearner(const RunContext& context, Model& model, const TrainConfig& config, DatasetPtr data,
                           bool shuffle)
    : context_(context), model_(model), seed_(config.seed), data_(std::move(data)), shuffle_(shuffle) {
  schedule_ = config.schedule_for([&] { return steps_per_epoch(); });
}

std::string GraphLearner::describe_step() const {
  const size_t batch = context_.batch_size;
  const size_t workers = context_.group.size();
  const size_t teams = context_.cluster.updates_per_round(workers);
  if (teams == workers) return fmt::format("each takes batches of {} rows", batch);
  return fmt::format("{} each batch of {} rows, about {} each",
                     teams == 1 ? "they share" : fmt::format("{} teams share", teams), batch,
                     ceil_div(batch * teams, workers));
}

uint64_t GraphLearner::steps_per_epoch() const {
  if (context_.cluster.data_split == DataSplit::kRows) {
    return context_.group
        .gather_values(context_.group.is_leader() ? ceil_div(count_records(data_, context_.pool), context_.batch_size)
                                                  : 0)
        .front();
  }
  const DataShare share = share_for_training(data_, shuffle_, context_);
  const std::vector<uint64_t> batches = context_.group.gather_values<uint64_t>(
      ceil_div(count_records(share.data, context_.pool), share.options.batch_size));
  std::vector<uint64_t> by_team(context_.cluster.updates_per_round(batches.size()));
  for (size_t rank = 0; rank < batches.size(); ++rank) {
    uint64_t& longest = by_team[team_of(rank, batches.size(), by_team.size())];
    longest = std::max(longest, batches[rank]);
  }
  return std::accumulate(by_team.begin(), by_team.end(), uint64_t{0});
}

void GraphLearner::start_epoch(uint64_t epoch, uint64_t position) {
  DataShare share = share_for_training(data_, shuffle_, context_);
  share.options.start = position;
  // The first epoch has every row, so the others need not tell the RowRecorder again.
  if (epoch == 0) {
    auto hashed = std::make_shared<Dataset>(*share.data);
    hashed->hashes_rows = true;
    share.data = std::move(hashed);
  }
  if (shuffle_) share.options.shuffle_seed = substream(substream(seed_, kShuffleStream), epoch);
  batch_.reset();
  batches_.emplace(share.data, share.options, context_.pool);
}

StepResult GraphLearner::step(uint64_t number, const TrainState& state, StageClock& clock) {
  clock.enter(Stage::kRead);
  const Batch& batch = batch_.emplace(batches_->next());

  clock.enter(Stage::kPull);
  Parameters& parameters = context_.store.pull(model_.keys_of(batch), Access::kTrain);

  clock.enter(Stage::kForward);
  model_.start_forward(batch, parameters, substream(substream(seed_, kDropoutStream), number));

  clock.enter(Stage::kBackward);
  model_.backward();
  const auto require_finite_loss = [&] {
    if (!std::isfinite(model_.outputs().loss)) diverge("loss", number);
  };
  if (!context_.store.checks_gradients()) {
    require_finite_loss();
    if (!model_.gradient_is_finite()) diverge("gradient", number);
  }

  clock.enter(Stage::kPush);
  context_.store.push({schedule_.in_run(number, state.first_step, state.rate_cuts), model_.weight()});

  // On a GPU this is the step's only wait, and the backward pass and the update are still to run.
  clock.enter(Stage::kForward);
  require_finite_loss();
  return {.outputs = model_.outputs(),
          .batch = &batch,
          .skipped = batch->skipped(),
          .position = batches_->position(),
          .excluded = batches_->excluded(),
          .progress = batches_->progress(),
          .more_rows = !batches_->done()};
}

bool GraphLearner::skips_too_many(const EpochTotals& totals) const {
  return too_many_skipped(data_->bad_rows, totals.skipped, totals.trained + totals.skipped, false);
}

void GraphLearner::check_skipped(const EpochTotals& totals, bool closing, bool finished) {
  const uint64_t read = totals.trained + totals.skipped;
  const bool too_many = too_many_skipped(data_->bad_rows, totals.skipped, read, finished);
  if (totals.skipped > 0 && (too_many || closing)) {
    report_skipped(context_, data_->bad_rows, totals.skipped, read, too_many, *batches_);
  }
}

std::string GraphLearner::explain_empty_epoch(const EpochTotals& totals) const {
  return fmt::format("{}: nothing to train on: of {}, {} held out, {} skipped and {} of weight 0{}",
                     shown(data_->files.front()), count_of(totals.trained + totals.skipped + totals.held_out, "row"),
                     totals.held_out, totals.skipped, totals.trained,
                     totals.held_out > 0 ? "\n  set train.epochs, and data.holdout to 0, to train on all rows" : "");
}

void GraphLearner::diverge(std::string_view what, uint64_t step) const {
  fail_on_overflow(step, what, model_.locate_overflow(*batch_, data_->schema));
}

}  // namespace rectool
