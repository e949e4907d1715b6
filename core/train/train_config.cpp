#include "core/train/train_config.h"

#include <cmath>

namespace rectool {
namespace {

Period read_period(Section& train, std::string_view key, const std::optional<std::string>& text) {
  if (!text) return {};
  if (const std::optional<uint64_t> steps = parse_canonical(*text); steps > 0U) return {.steps = *steps};
  const size_t unit = std::string_view("smh").find(text->back());
  const double count = parse_number(std::string_view(*text).substr(0, text->size() - 1)).value_or(0);
  if (unit == std::string_view::npos || !std::isfinite(count) || count <= 0) {
    train.fail(key, "expected a number of steps, or a time such as 30s, 10m or 2h, found {}", quote(*text));
  }
  return {.seconds = count * std::pow(60, unit)};
}

}  // namespace

TrainConfig read_train_config(Section& train, bool linear_model) {
  TrainConfig config;
  config.epochs = train.count("epochs", {1});
  config.max_steps = train.count("max_steps", {1});
  if (!config.epochs) {
    config.patience = train.count("patience", 3, {1});
  } else if (train.has("patience")) {
    train.fail("patience", "does not apply when train.epochs is given, which means exactly that many");
  }
  config.min_delta = train.number("min_delta", 1e-4, kNonNegative);
  config.batch_size = train.count("batch_size", 256, {1, kMaxBatchSize});
  config.optimizers = read_optimizers(train, linear_model);
  config.schedule = read_schedule(train.typed_section("schedule"), "constant", 1000);
  if (config.schedule.kind == Schedule::Kind::kLinear && !config.schedule.steps && !config.epochs &&
      !config.max_steps) {
    train.fail("schedule", "a linear schedule needs an end: give it `steps`, or set train.epochs or train.max_steps");
  }
  read_running_keys(train, config);
  return config;
}

void read_running_keys(Section& train, TrainConfig& config) {
  config.threads = train.count("threads", {1, kMaxThreads});
  config.seed = train.count("seed", 1, {0, std::numeric_limits<uint64_t>::max()});
  train.choose("device", {"cpu"}, "cpu");
  config.log_every = read_period(train, "log_every", train.text("log_every", "10s"));
  config.checkpoint_every = read_period(train, "checkpoint_every", train.text("checkpoint_every"));
  config.keep_checkpoints = train.count("keep_checkpoints", 2, {1});
}

}  // namespace rectool
