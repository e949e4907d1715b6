#include "cli/job/deciding/scratch_run.h"
#include "cli/job/continuation.h"
#include "core/config/yaml.h"

namespace rectool {
namespace {

class StatusLine final : public Observer {
 public:
  StatusLine(const std::string& name, const ScratchRun::Watch& watch, Log& log)
      : name_(name), watch_(watch), log_(log) {}

  void after_step(const StepResult& /*step*/, const TrainState& state) override {
    constexpr double kSecondsBetweenLines = 0.2;
    if (watch_) watch_(state);
    if (since_line_.seconds() < kSecondsBetweenLines) return;
    since_line_.lap();
    log_.status(fmt::format("{}: epoch {}, step {}", name_, state.epochs + 1, with_commas(state.own_steps())));
  }

 private:
  const std::string& name_;
  const ScratchRun::Watch& watch_;
  Log& log_;
  Stopwatch since_line_;
};

class StatusDisplay final : public TrainDisplay {
 public:
  StatusDisplay(std::string name, ScratchRun::Watch watch, Log& log)
      : name_(std::move(name)), watch_(std::move(watch)), log_(log) {}

  std::unique_ptr<Observer> show_progress(const TrainingView& /*training*/, const TrainState& /*start*/) override {
    return std::make_unique<StatusLine>(name_, watch_, log_);
  }
  void show_result(const Job& /*job*/, const TrainResult& /*result*/, bool /*is_leader*/) override {}
  void show_failure(const Job& /*job*/, const RunDirectory& /*run*/) override {}

 private:
  std::string name_;
  ScratchRun::Watch watch_;
  Log& log_;
};

}  // namespace

Job read_repeatable_job(const GivenConfig& config, Log& log) {
  if (reads_standard_input(config.merged()))
    throw ConfigError("data.train: standard input is read once\n  save it to a file");
  Job job = plan_training(with_key(config, "output", {}), IfRunExists::kRefuse, true, log).job;
  if (job.word2vec) throw ConfigError("word2vec has no validation data to be judged on\n  use `eval --questions`");
  if (job.monitor.key.empty())
    throw ConfigError("no metric has a better and a worse\n  add one, such as auc, to eval.metrics");
  return job;
}

GivenConfig with_key(GivenConfig config, std::string key, Node value) {
  value.set_layer(ConfigLayer::kTyped);
  config.typed.push_back({std::move(key), std::move(value)});
  return config;
}

ScratchRun::ScratchRun(const GivenConfig& config, Path directory, std::string name, Log& log, Part part, Watch watch)
    : directory_(std::move(directory)) {
  StatusDisplay display(std::move(name), std::move(watch), log);
  result_ =
      train(with_key(config, "output", directory_.path().string()), IfRunExists::kOverwrite, {}, display, quiet_, part);
  if (stop_signal() != 0) throw Interrupted(stop_signal());
  // A run does not bring its own command.
  inherit_if_absent(reading_.from_file, config.merged(), {"data.pipe_command"});
  inherit_if_absent(reading_.from_file, load_yaml(result_.run.config_file()), {"data.pipe_directory"});
}

Measurement ScratchRun::measure(const std::vector<Path>& data, Part part, const std::optional<std::string>& group) {
  return measure_folds({{.run = directory_.path(), .config = reading_, .data = data}, Purpose::kMeasure, quiet_}, part,
                       group, quiet_);
}

}  // namespace rectool
