#include <map>
#include <set>

#include "core/model/graph_reader.h"
#include "core/params/local_store.h"
#include "core/retrieval/towers.h"
#include "kernels/reference/reference_backend.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

// Each event's weight tells it from the others.
EventLog random_events(size_t count, size_t items, bool is_ordered) {
  Random random(7);
  EventLog log;
  const auto draw = [&](Entities& entities, size_t bound) {
    const Key key = random.below(1 + random.below(bound));
    return entities.add(key, std::to_string(key));
  };
  for (size_t i = 0; i < count; ++i) {
    log.events.push_back({draw(log.users, 9), draw(log.items, items),
                          is_ordered ? static_cast<double>(random.below(15)) : 0, 1 + static_cast<float>(i) / 1024,
                          i % 5 == 0 ? EventRole::kHeldOut : EventRole::kTrained});
  }
  return log;
}

}  // namespace

TEST_CASE("an epoch has each event as a target once, and no history has its targets or their future") {
  const bool is_ordered = GENERATE(true, false);
  const EventRole role = GENERATE(EventRole::kTrained, EventRole::kHeldOut);
  const EventLog log = random_events(400, 30, is_ordered);
  const Histories histories(log, Histories::Rows::kAll);
  const EpochPlan plan(histories, {role, 4, 32, 1});
  std::multiset<float> targets;
  std::vector<Visit> scratch;
  for (const EpochPlan::Step& step : plan.steps()) {
    for (const Example& example : step.examples) {
      const UserState user = plan.state_before(example, 1000, scratch);
      if (!is_ordered) REQUIRE(user.history.size() + example.count == histories.of(example.user).size());
      for (const Visit& target : plan.targets_of(example)) {
        targets.insert(target.weight);
        REQUIRE((target.role == role && (!is_ordered || step.moment <= target.moment)));
        REQUIRE(std::ranges::all_of(user.history, [&](const Visit& past) {
          return past.weight != target.weight && (!is_ordered || past.time < target.time);
        }));
      }
    }
  }
  CHECK(targets.size() == log.count(role));
  CHECK(std::ranges::adjacent_find(targets) == targets.end());
}

TEST_CASE("each target of a sequence model is predicted at the last entry before its time") {
  const DataConfig config = read_data_config(Yaml("{train: x.csv, user: u, item: i, time: t}").section(), false);
  const EventLog log = random_events(120, 30, true);
  const Histories histories(log, Histories::Rows::kAll);
  const TowerInputs inputs(config, log);
  const auto graph = read_model_config(Yaml("{type: sasrec, history: 5}").section(), config.schema).graph;
  const EpochPlan plan(histories, {EventRole::kTrained, 5, 16, 1, graph->retrieval->window()});
  const RetrievalBatchBuilder builder(inputs, histories, *graph->retrieval, false);
  for (const EpochPlan::Step& step : plan.steps()) {
    const RetrievalBatch batch = builder.build(plan, step, 0, step.examples.size(), 3);
    const SlotEntries& entries = batch.users->sparse[kSides.size()];
    auto entry = batch.entries_of_users.begin();
    for (const Example& example : step.examples) {
      std::set<double> times;
      for (const Visit& target : plan.targets_of(example)) times.insert(target.time);
      const std::span<const Visit> visits = histories.of(example.user);
      for (const double time : times) {
        const auto next = std::ranges::lower_bound(visits, time, {}, &Visit::time);
        REQUIRE((*entry == kNoRow) == (next == visits.begin()));
        if (*entry != kNoRow)
          CHECK(batch.users->keys[id_slot(Side::kItem)][entries.indices[*entry]] == log.items.key(next[-1].item));
        ++entry;
      }
    }
    CHECK(entry == batch.entries_of_users.end());
  }
}

TEST_CASE("weighted negatives stand for each item once") {
  const EventLog log = random_events(600, 40, false);
  const Histories histories(log, Histories::Rows::kAll);
  const NegativeSampler sampler(histories, GENERATE(10, 30, 100));
  constexpr int kDraws = 4000;
  std::vector<double> weights(log.items.size());
  for (int seed = 0; seed < kDraws; ++seed) {
    const Negatives negatives = sampler.draw(seed);
    for (size_t i = 0; i < negatives.items.size(); ++i)
      weights[negatives.items[i]] += std::exp(negatives.log_weights[i]) / kDraws;
  }
  for (const double weight : weights) CHECK(weight == Approx(1).margin(0.2));
}

TEST_CASE("the towers' gradient agrees with central differences") {
  const bool drops_seen = GENERATE(false, true);
  const DataConfig config = read_data_config(Yaml("{train: x.csv, user: u, item: i, time: t}").section(), false);
  const EventLog log = random_events(40, 14, true);
  const Histories histories(log, Histories::Rows::kAll);
  const TowerInputs inputs(config, log);
  const std::string yaml = GENERATE("{embedding_dim: 3, temperature: 0.5, negatives: 5}",
                                    "{type: sasrec, embedding_dim: 4, heads: 2, blocks: 1, history: 3, negatives: 5}");
  const auto graph = read_model_config(Yaml(yaml).section(), config.schema).graph;
  const EpochPlan plan(histories, {EventRole::kTrained, 2, 12, 1, graph->retrieval->window()});
  const EpochPlan::Step& step = *std::ranges::max_element(plan.steps(), {}, &EpochPlan::Step::moment);
  const RetrievalBatch batch = RetrievalBatchBuilder(inputs, histories, *graph->retrieval, drops_seen)
                                   .build(plan, step, 0, step.examples.size(), 3);
  REQUIRE(batch.candidates.repeat_weights.values.empty() == drops_seen);

  ReferenceBackend backend;
  ThreadPool pool(1);
  LocalStore store(graph->layout, {}, 1, backend, pool);
  Parameters& parameters = store.pull(batch.users->keys, Access::kTrain);
  std::map<float*, const float*> probes;
  for (size_t i = 0; i < graph->layout.dense_size(); ++i) probes[parameters.dense + i] = parameters.dense_gradient + i;
  const Matrix gradients = parameters.rows.all_gradients();
  for (size_t i = 0; i < gradients.cols; ++i) probes[parameters.rows.weights(0).data + i] = gradients.data + i;
  Random random(5);
  for (const auto& probe : probes) *probe.first = random.symmetric(1);
  Towers towers(graph, backend);
  const auto loss = [&] {
    towers.forward(batch, parameters, 9);
    return towers.loss();
  };
  loss();
  towers.backward();

  size_t moving = 0;
  for (const auto& [value, gradient] : probes) {
    constexpr float kStep = 2e-3F;
    const float center = std::exchange(*value, *value + kStep);
    const double above = loss();
    *value = center - kStep;
    const double slope = (above - loss()) / (2 * kStep);
    *value = center;
    CHECK(*gradient == Approx(slope).margin(0.01).epsilon(0.01));
    moving += std::abs(slope) > 0.05 ? 1 : 0;
  }
  CHECK(moving > 15);
}

}  // namespace rectool::test
