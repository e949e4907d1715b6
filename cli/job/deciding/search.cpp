#include "cli/job/deciding/search.h"

#include <numeric>

#include "cli/job/deciding/scratch_run.h"
#include "cli/job/deciding/trial_configs.h"
#include "cli/job/deciding/trial_history.h"
#include "cli/job/job_data.h"
#include "core/config/yaml.h"

namespace rectool {
namespace {

constexpr size_t kExploringTrials = 6;

// A watch throws it to give a trial up.
struct GivenUp : std::exception {
  explicit GivenUp(Trial::State why) : state(why) {}
  Trial::State state;
};

class Search {
 public:
  Search(const SearchRequest& request, const Job& job, const SearchDirectory& directory, Log& log)
      : request_(request),
        job_(job),
        directory_(directory),
        log_(log),
        record_(directory.open_record(settings())),
        configs_(request.config, job, directory),
        history_(record_.trials, job.monitor, budget()),
        earlier_seconds_(trials().empty() ? 0 : trials().back().ended_at) {}

  SearchResult run() {
    check_space(SearchSpace(job_, request_.config, request_.space));
    const bool resumes = !trials().empty();
    if (!resumes) try_default();
    configs_.set_default(record_.base);
    const SearchSpace space(read_quietly(configs_.with({})), request_.config, request_.space);
    history_.screen_with(screening_for(job_, space));
    if (resumes) require_time_to_finish();
    while (trials().size() < request_.trials.value_or(SIZE_MAX) &&
           seconds_for_trials() > trials().front().seconds / history_.full_size_cost() / 2) {
      const std::optional<Choices> choices = propose(space);
      if (!choices) break;
      try_choices(*choices);
    }
    SearchResult result{
        .monitor = job_.monitor, .space = space.values(), .trials = trials(), .finalists = rerun_finalists()};
    const Finalist& best = *std::ranges::max_element(result.finalists, {},
                                                     [&](const Finalist& each) { return history_.merit(each.mean()); });
    result.best = best.trial;
    result.baseline = history_.baseline();
    result.ran_short = ran_short_;
    result.gain = compare_measured(job_.monitor, result.finalists.front().reserved, best.reserved);
    result.best_choices = history_.full_size_choices(best.trial);
    result.best_config = configs_.final_text(result.best_choices);
    return result;
  }

 private:
  const std::vector<Trial>& trials() const { return record_.trials; }
  double now() const { return earlier_seconds_ + clock_.seconds(); }
  double budget() const { return request_.budget.value_or(std::numeric_limits<double>::max()); }
  double seconds_for_trials() const { return budget() - now() - history_.seconds_to_finish(); }
  Settings settings() const {
    Settings all = settings_of(job_);
    std::erase_if(all, [](const auto& entry) { return scope_of(entry.first).changed_by == kEveryUse; });
    add_files(all, job_, files_of(job_, {}));
    return all;
  }

  void require_time_to_finish() const {
    if (now() + history_.seconds_for_round() + history_.seconds_for_final_run() <= budget()) return;
    throw ConfigError(
        "--budget: the earlier trials took {}, which leaves too little\n  give a budget for the whole search",
        format_duration(now()));
  }

  // A mistake in --space is better found out before the first trial.
  void check_space(const SearchSpace& space) {
    const GivenConfig resolved = configs_.in_full(job_.resolved);
    for (const std::string& assignment : request_.space) {
      const std::string key = parse_assignment(assignment).key;
      if (!space.values().contains(key)) continue;
      for (const std::string& value : space.values().at(key)) read_quietly(with_choices(resolved, {{key, value}}));
    }
  }

  // The first trials stray far from the default. Later ones stay near one of the best.
  std::optional<Choices> propose(const SearchSpace& space) const {
    constexpr size_t kAttempts = 1000;
    constexpr size_t kParents = 3;
    if (trials().size() == history_.baseline()) return history_.screening();
    Random random(substream(job_.train.seed, trials().size()));
    const std::vector<size_t> best = history_.ranking();
    for (size_t attempt = 0; attempt < kAttempts; ++attempt) {
      const bool explores =
          trials().size() <= history_.baseline() + kExploringTrials || best.empty() || attempt > kAttempts / 2;
      const size_t parent = explores ? history_.baseline() : best[random.below(std::min(kParents, best.size()))];
      Choices choices = space.vary(trials()[parent].choices, explores ? 0.5 : 0.2, random);
      if (std::ranges::count(trials(), choices, &Trial::choices) == 0) return choices;
    }
    return std::nullopt;
  }

  void stop_at(double deadline) const {
    if (now() > deadline) throw GivenUp(Trial::State::kTooSlow);
  }

  ScratchRun::Watch watch_for(Trial& trial, double deadline) const {
    return [this, &trial, deadline](const TrainState& state) {
      stop_at(deadline);
      if (!state.best || trial.curve.size() >= state.epochs) return;
      trial.value = trial.curve.emplace_back(*state.best->monitored);
      if (!trials().empty() && history_.is_poor(trial)) throw GivenUp(Trial::State::kPoor);
    };
  }

  ScratchRun train_once(const GivenConfig& config, const std::string& name, const ScratchRun::Watch& watch) const {
    return {config, directory_.scratch() / "run", name, log_, Part::kSearched, watch};
  }

  double value_of(const ScratchRun& run) const {
    if (const std::optional<double> value = value_by_key(run.result().metrics(), job_.monitor.key)) return *value;
    throw DataError("{} is undefined on the validation data, so it cannot choose among trials\n  give more data",
                    printable(job_.monitor.key));
  }

  void try_default() {
    const Stopwatch clock;
    Trial trial;
    try {
      ScratchRun run = train_once(configs_.first(), "trial 1", watch_for(trial, budget() / 3));
      trial.value = value_of(run);
      if (trial.curve.empty()) trial.curve.push_back(*trial.value);
      record_.base = to_yaml(load_yaml(run.result().run.config_file()));
      first_reserved_ = run.measure({}, Part::kReserved, group_column(job_));
      for (const Warning& warning : run.warnings()) log_.warn(warning.code, "{}", warning.message);
    } catch (const GivenUp&) {
      throw ConfigError(
          "--budget: the default has not finished in a third of {}\n  give at least ten times what `train` takes, or "
          "less data",
          format_duration(budget()));
    }
    add(std::move(trial), clock);
  }

  void try_choices(const Choices& choices) {
    const Stopwatch clock;
    Trial trial{choices};
    // If it wins, there must be time to run it again.
    const double left = budget() - now() - trials().front().seconds;
    const double deadline =
        now() +
        std::min(seconds_for_trials(), left / (1 + (1 + TrialHistory::kFinalRunInTrials) * history_.full_size_cost()));
    try {
      trial.value = value_of(
          train_once(configs_.with(choices), fmt::format("trial {}", trials().size() + 1), watch_for(trial, deadline)));
    } catch (const GivenUp& given_up) {
      trial.state = given_up.state;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kDiverged && error.kind() != ErrorKind::kConfig) throw;
      trial = {.choices = choices, .state = Trial::State::kFailed, .error = error.what()};
    }
    add(std::move(trial), clock);
  }

  void add(Trial trial, const Stopwatch& clock) {
    trial.seconds = clock.seconds();
    trial.ended_at = now();
    log_.info("trial {}  {}{}  {}  {}{}", trials().size() + 1,
              trial.value ? fmt::format("{} {:.4f}  ", printable(job_.monitor.key), *trial.value) : "",
              name_of(trial.state), format_duration(trial.seconds), describe(trial.choices),
              trial.error.empty() ? "" : "\n  " + trial.error);
    record_.trials.push_back(std::move(trial));
    directory_.save(record_);
  }

  // The values that made them finalists were partly luck, so only the new ones count.
  std::vector<Finalist> rerun_finalists() {
    std::vector<Finalist> finalists;
    for (const size_t trial : history_.finalists()) finalists.push_back({trial});
    const double deadline = budget() - history_.seconds_for_final_run();
    for (size_t round = 1;
         round <= TrialHistory::kReruns && finalists.size() > 1 && now() + history_.seconds_for_round() / 2 < deadline;
         ++round) {
      try {
        finalists = after_round(finalists, job_.train.seed + round, deadline);
      } catch (const GivenUp&) {
        break;
      }
    }
    if (!finalists.front().values.empty()) return finalists;
    ran_short_ = finalists.size() > 1;
    if (ran_short_)
      log_.warn("budget_short",
                "no time was left to run the best trials again, so the default is kept; resume with a larger --budget");
    if (!first_reserved_)
      first_reserved_ = train_once(configs_.with({}), "trial 1", {}).measure({}, Part::kReserved, group_column(job_));
    return {{0, {*trials().front().value}, {*first_reserved_}}};
  }

  std::vector<Finalist> after_round(const std::vector<Finalist>& before, size_t seed, double deadline) const {
    std::vector<Finalist> after;
    for (Finalist finalist : before) {
      const std::string name = fmt::format("trial {} again, with seed {}", finalist.trial + 1, seed);
      try {
        ScratchRun run =
            train_once(with_key(configs_.with(history_.full_size_choices(finalist.trial)), "train.seed", seed), name,
                       [&](const TrainState& /*state*/) { stop_at(deadline); });
        finalist.values.push_back(value_of(run));
        finalist.reserved.push_back(run.measure({}, Part::kReserved, group_column(job_)));
        log_.info("{}  {} {:.4f}", name, printable(job_.monitor.key), finalist.values.back());
        after.push_back(std::move(finalist));
      } catch (const GivenUp&) {
        // In the first round, one that has run out of time must not take the others with it.
        if (after.size() < 2 || !finalist.values.empty()) throw;
      } catch (const DivergenceError&) {
        log_.info("{}  diverged", name);
        // The others are measured against the default, so this seed is passed over for all.
        if (finalist.trial == 0) return before;
      }
    }
    return after;
  }

  const SearchRequest& request_;
  const Job& job_;
  const SearchDirectory& directory_;
  Log& log_;
  SearchRecord record_;
  TrialConfigs configs_;
  TrialHistory history_;
  double earlier_seconds_;
  Stopwatch clock_;
  std::optional<Measurement> first_reserved_;
  bool ran_short_ = false;
};

}  // namespace

double Finalist::mean() const {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

SearchResult search_settings(const SearchRequest& request, const Job& job, const SearchDirectory& directory, Log& log) {
  return Search(request, job, directory, log).run();
}

}  // namespace rectool
