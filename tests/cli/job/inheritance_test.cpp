#include "cli/job/continuation.h"
#include "cli/job/settings.h"
#include "core/config/yaml.h"
#include "tests/support/catch.h"

namespace rectool::test {
namespace {

constexpr const char* kSlots = "label: click, sparse: {user: {size: 10}, item: {}}, dense: [price]";

Job resolve(const Node& config) {
  SilentLog log;
  return read_job(config, log);
}

Node file_with(const std::string& data, const std::string& sections = "") {
  return parse_yaml(fmt::format("{{data: {{train: a.csv, {}, {}}}, {}}}", kSlots, data.empty() ? "shuffle: true" : data,
                                sections.empty() ? "eval: {}" : sections),
                    "job.yaml", "/jobs");
}

// Gives the config as a run of it would have saved it.
Node saved_from(const Node& file) {
  Node saved = resolve(file).resolved;
  saved.set_layer(ConfigLayer::kSaved);
  return saved;
}

GivenConfig typing(const Names& settings) {
  GivenConfig given;
  for (const std::string& setting : settings) given.typed.push_back(parse_assignment(setting));
  return given;
}

std::string value_in(const Job& job, std::string_view key) {
  const Node* node = job.resolved.find_dotted(key);
  return node != nullptr ? node->text : "absent";
}

TEST_CASE("a key that a later layer rules out is dropped, and one in the same layer is refused") {
  struct Case {
    const char* data;
    const char* sections;
    const char* typed;
    const char* dropped;
  };
  const Case each =
      GENERATE(Case{"", "train: {patience: 5}", "train.epochs=2", "train.patience"},
               Case{"", "train: {patience: 5}", "data.train=-", "train.patience"},
               Case{"", "train: {device: cuda, precision: tf32}", "train.device=cpu", "train.precision"},
               Case{"", "model: {hidden: [4]}", "model.type=lr", "model.hidden"},
               Case{"", "cluster: {mode: geo, geo_step: 9}", "cluster.mode=async", "cluster.geo_step"},
               Case{"", "eval: {metrics: [gauc], group_by: user}", "eval.metrics=[auc]", "eval.group_by"},
               Case{"cache: rows, cache_gib: 1", "", "data.pipe_command=cat", "data.cache_gib"},
               Case{"on_bad_row: skip, max_bad_fraction: 0.5", "", "data.on_bad_row=fail", "data.max_bad_fraction"});
  CAPTURE(each.typed);
  Node config = typing({each.typed}).laid_over(file_with(each.data, each.sections));
  CHECK(value_in(resolve(config), each.dropped) == "absent");
  config.set_layer(ConfigLayer::kFile);
  CHECK_THROWS_AS(resolve(config), ConfigError);
}

TEST_CASE("repeating a file's own choice excuses none of its mistakes") {
  CHECK_THROWS_AS(resolve(typing({"model.type=lr"}).laid_over(file_with("", "model: {type: lr, hidden: [4]}"))),
                  ConfigError);
}

TEST_CASE("each use of a saved run takes over its own keys") {
  const Node saved =
      saved_from(file_with("pipe_command: cat", "train: {threads: 3, device: cuda, seed: 7}, output: run"));
  const auto inherits = [&](RunUse use, std::string_view key) {
    return inherited_config(saved, use).find_dotted(key) != nullptr;
  };
  for (const RunUse use : {kResuming, kContinuing, kScoring}) {
    CHECK(inherits(use, "train.seed"));
    CHECK_FALSE(inherits(use, "train.threads"));
    CHECK(inherits(use, "data.pipe_command") == (use == kResuming));
    CHECK(inherits(use, "train.device") == (use != kScoring));
    CHECK(inherits(use, "output") == (use != kContinuing));
  }
}

TEST_CASE("a key's scope decides whether a resume or a continuation may change it") {
  const Node saved = saved_from(file_with(""));
  const auto allows = [&](RunUse use, const std::string& setting) {
    return !forbidden_change(resolve(saved), resolve(typing({setting}).laid_over(saved)), use);
  };
  for (const char* setting : {"train.max_steps=9", "train.threads=3", "cluster.mode=geo", "data.train=b.csv"}) {
    CAPTURE(setting);
    CHECK((allows(kResuming, setting) && allows(kContinuing, setting)));
  }
  for (const char* setting :
       {"train.optimizer.lr=1", "train.batch_size=7", "data.sparse.user.size=11", "data.sparse.item.min_count=2"}) {
    CAPTURE(setting);
    CHECK((!allows(kResuming, setting) && allows(kContinuing, setting)));
  }
  for (const char* setting : {"model.embedding_dim=3", "train.optimizer.type=sgd", "data.sparse.item.hash=8",
                              "data.dense.price.transform=log1p"}) {
    CAPTURE(setting);
    CHECK((!allows(kResuming, setting) && !allows(kContinuing, setting)));
  }
}

TEST_CASE("a continuation keeps its parent's defaults, except those that follow from what it changes") {
  const auto continued = [](const Node& parent, Names settings) {
    settings.emplace_back("data.train=b.csv");
    return resolve(continued_config(saved_from(parent), typing(settings)));
  };
  CHECK(continued(file_with("holdout: 0.3"), {}).data.holdout == 0.3);
  CHECK(continued(file_with("valid: v.csv"), {}).data.holdout == 0.1);
  CHECK(continued(file_with(""), {"train.epochs=1"}).data.holdout == 0);
  const Node linear = file_with("", "train: {epochs: 1, schedule: linear}");
  CHECK(continued(linear, {}).train.schedule.factor == 0);
  CHECK(continued(linear, {"train.schedule.type=exponential"}).train.schedule.factor == 0.9);
  const Node warm = file_with("", "train: {epochs: 1, schedule: {warmup_steps: 3}}");
  CHECK(continued(warm, {"train.schedule.warmup_steps=3", "train.schedule.type=linear"}).train.schedule.warmup_steps ==
        3);
  CHECK_THROWS_AS(continued(file_with(""), {"train.epochs=1", "train.patience=3"}), ConfigError);
}

}  // namespace
}  // namespace rectool::test
