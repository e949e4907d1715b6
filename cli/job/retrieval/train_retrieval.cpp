// The part of Training that is about models which retrieve items.
#include "cli/job/retrieval/saved_recommender.h"
#include "cli/job/training.h"
#include "core/retrieval/retrieval_learner.h"
#include "eval/lists/list_evaluator.h"
#include "eval/watch/validator.h"

namespace rectool {
namespace {

// The first column of a side file is most often a name.
std::string name_for_people(const Entities& items, uint32_t item) {
  const std::string title = items.columns().empty() ? "" : items.text_of(item, items.columns().front());
  return title.empty() ? items.id(item) : fmt::format("{}: {}", items.id(item), title);
}

std::vector<SampleList> sample_lists(const Job& job, const Checkpoint& checkpoint, const EventLog& events) {
  constexpr size_t kUsers = 4;
  constexpr size_t kShown = 8;
  const Histories histories(events, Histories::Rows::kAll);
  std::vector<UserState> users = users_with_history(histories);
  std::ranges::sort(users, {},
                    [](const UserState& user) { return std::pair(user.history.size() < 3, mix(user.user + 1)); });
  users.resize(std::min(users.size(), kUsers));
  const FrozenTowers towers(checkpoint, job, events, histories);
  SavedRecommender recommender(towers, {});
  const std::vector<Hits> lists =
      recommender->recommend(users, {kShown, *job.eval.ranking->drops_seen, catalogue_of(events.items, histories)});

  std::vector<SampleList> samples;
  for (const UserState& user : users) {
    const Hits& list = lists[samples.size()];
    SampleList& sample = samples.emplace_back(SampleList{events.users.id(user.user), user.history.size()});
    for (auto visit = user.history.rbegin(); visit != user.history.rend() && sample.history.size() < kShown; ++visit)
      sample.history.push_back(name_for_people(events.items, visit->item));
    for (const Hit& hit : list) sample.list.push_back(name_for_people(events.items, hit.item));
  }
  return samples;
}

}  // namespace

TrainResult Training::train_retrieval(const JobData& opened, TrainingEvents& shared) {
  context_.log.info("model {}:\n{}", job_.model.type, describe(*job_.model.graph));
  const EventLog& events = shared.log;
  const ListEvalConfig& ranking = *job_.eval.ranking;
  const TowerInputs inputs(job_.data, events);
  const Histories histories(events, Histories::Rows::kNotHeldOut);
  const ListTestSet test_set(histories, validation_events(events, opened.valid, context_.pool, context_.log), ranking,
                             catalogue_of(events.items, histories), ranking.validation_users);
  events_ = &shared.stored;
  TrainState state = restore_state();
  return showing_failure([&] {
    Towers towers(job_.model.graph, context_.backend);
    std::optional<ListEvaluator> evaluator;
    if (test_set.rows() > 0) {
      evaluator.emplace(context_, towers, inputs, histories, test_set,
                        opened.valid ? opened.valid->split_name() : events.holdout);
      context_.log.info("validation is on {}", evaluator->split().description);
    }
    if (evaluator && plan_.parent) {
      const EvalResult before = evaluator->measure();
      state.parent_score = {.step = state.step, .metrics = before.metrics};
      record_validation(context_, run_, *state.parent_score, evaluator->split(), before);
    }

    const DataFiles& files = opened.train->files;
    RetrievalLearner learner(context_, towers, job_.train,
                             {inputs, histories, files, EventRole::kTrained, *ranking.drops_seen, events.skipped,
                              events.count(EventRole::kHeldOut)});
    TrainResult result = run_learner(learner, state, job_.data.schema, {}, evaluator ? &*evaluator : nullptr);
    if (is_refit_due(job_.train, result.state)) {
      const Histories all(events, Histories::Rows::kAll);
      run_refit(result, nullptr, [&](const TrainConfig& config) {
        return std::make_unique<RetrievalLearner>(
            context_, towers, config,
            RetrievalLearner::Data{inputs, all, files, EventRole::kHeldOut, *ranking.drops_seen});
      });
    }
    if (!context_.group.is_leader()) return result;
    result.tables = growth_of(result.state, context_.store);
    if (result.signal != 0) return result;
    result.samples = sample_lists(job_, Checkpoint(result.checkpoint()), events);
    if (evaluator) {
      result.lists = test_set.context();
      warn_if_few_users(*result.lists, context_.log);
      warn_if_baseline_wins(result.metrics(), *result.lists, job_.monitor.key, context_.log);
    }
    return result;
  });
}

}  // namespace rectool
