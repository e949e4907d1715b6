#include "core/train/train_config.h"

#include <cmath>
#include "core/config/duration.h"

namespace rectool {
namespace {

Period read_period(Section& train, std::string_view key, const std::optional<std::string>& text) {
  if (!text) return {};
  if (const std::optional<uint64_t> steps = parse_canonical(*text); steps > 0U) return {.steps = *steps};
  const std::optional<double> seconds = parse_duration(*text);
  if (!seconds) train.fail(key, "expected a number of steps, or a time such as 30s, 10m or 2h, found {}", quote(*text));
  return {.seconds = *seconds};
}

std::optional<GpuConfig> read_device(Section& train) {
  constexpr std::string_view kNumbered = "cuda:";
  constexpr uint64_t kMaxGpus = 1024;
  const std::string device = train.text("device", "cpu");
  if (device == "cpu") {
    for (const char* key : {"table_device", "table_memory_gib", "precision"}) train.drop_if_overruled(key, {"device"});
    if (train.has("table_device")) train.choose("table_device", {"cpu"});
    for (const char* key : {"table_memory_gib", "precision"}) {
      if (train.has(key)) train.fail(key, "applies only with train.device: cuda");
    }
    return std::nullopt;
  }
  GpuConfig gpu;
  if (device.starts_with(kNumbered)) gpu.device = parse_canonical(device.substr(kNumbered.size()));
  if (device != "cuda" && gpu.device.value_or(kMaxGpus) >= kMaxGpus)
    train.fail("device", "expected cpu, cuda or cuda:N, found {}", quote(device));
  gpu.tables_on_host = train.choose("table_device", {"cuda", "cpu"}, "cuda") == 1;
  if (const std::optional<double> gib = train.number("table_memory_gib", kPositive))
    gpu.table_bytes = std::ldexp(*gib, 30);
  gpu.precision = static_cast<Precision>(train.choose("precision", {"fp32", "tf32", "bf16"}, "fp32"));
  return gpu;
}

}  // namespace

Schedule TrainConfig::schedule_for(const std::function<uint64_t()>& steps_per_epoch) const {
  Schedule whole = schedule;
  if (whole.kind == Schedule::Kind::kLinear && !whole.steps)
    whole.steps = std::min(max_steps.value_or(UINT64_MAX), epochs ? *epochs * steps_per_epoch() : UINT64_MAX);
  return whole;
}

ScopeRules train_scopes() {
  static constexpr auto kRules = std::to_array<ScopeRule>({
      {"train.optimizer.type", kModelScope},
      {"train.sparse_optimizer.type", kModelScope},
      {"train.sparse_optimizer.lazy", kModelScope},
      {"train.epochs", kRunningScope},
      {"train.max_steps", kRunningScope},
      {"train.patience", kRunningScope},
      {"train.refit", kRunningScope},
      // To accept one odd day must not turn the guard off for all later ones.
      {"train.on_parent_drop", kRunningScope.not_inherited_by(kContinuing)},
      {"train.log_every", kRunningScope},
      {"train.checkpoint_every", kRunningScope},
      {"train.keep_checkpoints", kRunningScope},
      {"train.batch_size", kReadingScope},
      {"train.threads", kMachineScope.per_worker().not_inherited_by(kEveryUse)},
      {"train.device", kMachineScope.not_inherited_by(kScoring)},
      {"train.table_device", kMachineScope.not_inherited_by(kScoring)},
      {"train.table_memory_gib", kMachineScope.not_inherited_by(kScoring)},
      {"train.precision", kMachineScope.not_inherited_by(kScoring)},
      {"train.monitor", kTrainingScope.not_inherited_by(kScoring)},
      {"train", kTrainingScope},
  });
  return kRules;
}

TrainConfig read_train_config(Section& train, ModelFamily family) {
  TrainConfig config;
  config.epochs = train.count("epochs", {1});
  config.max_steps = train.count("max_steps", {1});
  if (config.epochs) train.drop_if_overruled("patience", {"epochs"});
  if (!config.epochs) {
    config.patience = train.count("patience", 3, {1});
  } else if (train.has("patience")) {
    train.fail("patience",
               "does not apply when train.epochs is given, which means exactly that many\n  remove it, as with --set "
               "train.patience=");
  }
  config.min_delta = train.number("min_delta", 1e-4, kNonNegative);
  config.batch_size = train.count("batch_size", 256, {1, kMaxBatchSize});
  config.optimizers = read_optimizers(train, family);
  config.schedule = read_schedule(train.typed_section("schedule"), "constant", 1000);
  if (config.schedule.kind == Schedule::Kind::kLinear && !config.schedule.steps && !config.epochs &&
      !config.max_steps) {
    train.fail("schedule", "a linear schedule needs an end: give it `steps`, or set train.epochs or train.max_steps");
  }
  if (train.has("on_parent_drop") || train.has("init_from"))
    config.accepts_parent_drop = train.choose("on_parent_drop", {"fail", "warn"}, "fail") == 1;
  read_running_keys(train, config);
  return config;
}

void read_running_keys(Section& train, TrainConfig& config) {
  config.threads = train.count("threads", {1, kMaxThreads});
  config.seed = train.count("seed", 1, {0, std::numeric_limits<uint64_t>::max()});
  config.gpu = read_device(train);
  config.log_every = read_period(train, "log_every", train.text("log_every", "10s"));
  config.checkpoint_every = read_period(train, "checkpoint_every", train.text("checkpoint_every"));
  config.keep_checkpoints = train.count("keep_checkpoints", 2, {1});
}

}  // namespace rectool
