#include "cli/job/deciding/search.h"

#include <numeric>

#include "cli/job/deciding/scratch_run.h"
#include "cli/job/job_data.h"
#include "core/config/yaml.h"

namespace rectool {
namespace {

// The usual tenth would be too little to divide between choosing and reporting.
constexpr double kSearchHoldout = 0.2;
constexpr size_t kFinalists = 2;  // beside the default
constexpr size_t kReruns = 3;
// The final run has more rows than a trial, and may take more epochs.
constexpr double kFinalRunInTrials = 1.5;
constexpr double kMostForReruns = 0.3;  // of the budget
constexpr size_t kExploringTrials = 6;

// A watch throws it to give a trial up.
struct GivenUp : std::exception {
  explicit GivenUp(Trial::State why) : state(why) {}
  Trial::State state;
};

constexpr const char* kMembers = "model.members";

// An ensemble's members learn alike, so settings are tried on a quarter of them, and several times as many are tried.
Choices screening_for(const Job& job) {
  constexpr uint64_t kShare = 4;
  const Node* given = job.resolved.find_dotted(kMembers);
  const uint64_t members = given != nullptr && !parent_of(job.resolved) ? parse_canonical(given->text).value_or(1) : 1;
  return members >= kShare ? Choices{{kMembers, std::to_string(members / kShare)}} : Choices();
}

class Search {
 public:
  Search(const SearchRequest& request, const Job& job, const SearchDirectory& directory, Log& log)
      : request_(request),
        job_(job),
        directory_(directory),
        log_(log),
        record_(directory.open_record(settings())),
        earlier_seconds_(trials().empty() ? 0 : trials().back().ended_at) {
    unheard_.silence();
  }

  SearchResult run() {
    check_space(SearchSpace(job_, request_.config, request_.space));
    const bool resumes = !trials().empty();
    if (!resumes) try_default();
    const SearchSpace space(read_repeatable_job(base(), unheard_), request_.config, request_.space);
    if (!space.values().contains(kMembers)) screening_ = screening_for(job_);
    if (resumes) require_time_to_finish();
    while (trials().size() < request_.trials.value_or(SIZE_MAX) &&
           seconds_for_trials() > trials().front().seconds / full_size_cost() / 2) {
      const std::optional<Choices> choices = propose(space);
      if (!choices) break;
      try_choices(*choices);
    }
    SearchResult result{
        .monitor = job_.monitor, .space = space.values(), .trials = trials(), .finalists = rerun_finalists()};
    const Finalist& best =
        *std::ranges::max_element(result.finalists, {}, [&](const Finalist& each) { return merit(each.mean()); });
    result.best = best.trial;
    result.baseline = baseline();
    result.ran_short = ran_short_;
    result.gain = compare_measured(job_.monitor, result.finalists.front().reserved, best.reserved);
    result.best_choices = full_size_choices(best.trial);
    result.best_config = final_config(result.best_choices);
    return result;
  }

 private:
  const std::vector<Trial>& trials() const { return record_.trials; }
  double now() const { return earlier_seconds_ + clock_.seconds(); }
  double budget() const { return request_.budget.value_or(std::numeric_limits<double>::max()); }
  // More is better.
  double merit(double value) const { return job_.monitor.higher_is_better ? value : -value; }

  // Gives the trial that the later ones are set against: the default, with as many members as they have.
  size_t baseline() const { return screening_.empty() ? 0 : 1; }
  // Says how many times as long as its trial a finalist takes.
  double full_size_cost() const {
    return trials().size() > baseline() ? std::max(1.0, trials().front().seconds / trials()[baseline()].seconds) : 1;
  }
  double full_size_seconds(size_t trial) const { return trials()[trial].seconds * (trial == 0 ? 1 : full_size_cost()); }
  Choices full_size_choices(size_t trial) const {
    Choices choices = trials()[trial].choices;
    if (!screening_.empty()) choices.erase(kMembers);
    return choices;
  }

  Settings settings() const {
    Settings all = settings_of(job_);
    std::erase_if(all, [](const auto& entry) { return scope_of(entry.first).changed_by == kEveryUse; });
    add_files(all, job_, files_of(job_, {}));
    return all;
  }

  void require_time_to_finish() const {
    if (now() + seconds_for_round() + seconds_for_final_run() <= budget()) return;
    throw ConfigError(
        "--budget: the earlier trials took {}, which leaves too little\n  give a budget for the whole search",
        format_duration(now()));
  }

  // A mistake in --space is better found out before the first trial.
  void check_space(const SearchSpace& space) {
    const GivenConfig resolved = in_full(job_.resolved);
    for (const std::string& assignment : request_.space) {
      const std::string key = parse_assignment(assignment).key;
      if (!space.values().contains(key)) continue;
      for (const std::string& value : space.values().at(key))
        read_repeatable_job(with_choices(resolved, {{key, value}}), unheard_);
    }
  }

  // A config with all defaults written out stays the same in all else when one key is changed.
  GivenConfig in_full(Node config) const {
    config.set_layer(ConfigLayer::kFile);
    const Node given = request_.config.merged();
    if (const Node* command = given.find_dotted("data.pipe_command")) config.set_dotted("data.pipe_command", *command);
    return {.file = directory_.best_config(), .from_file = std::move(config)};
  }

  // A search may be resumed in another place, or on other hardware.
  GivenConfig base() const { return with_cache(uncached_base()); }
  GivenConfig uncached_base() const {
    const GivenConfig stored = in_full(parse_yaml(record_.base, "the first trial", directory_.path()));
    return with_own(stored,
                    {"data.train", "data.valid", "data.join", "data.pipe_directory", "data.cache", "train.threads",
                     "train.device", "train.table_device", "train.table_memory_gib", "train.precision"});
  }

  // Sets or unsets these keys as the user's job has them.
  GivenConfig with_own(GivenConfig config, std::initializer_list<const char*> keys) const {
    for (const char* key : keys) {
      config.from_file.erase_dotted(key);
      if (const Node* own = job_.resolved.find_dotted(key)) config = with_key(config, key, *own);
    }
    return config;
  }

  GivenConfig with_cache(GivenConfig config) const {
    if (job_.data.schema.is_retrieval || job_.data.cache || job_.data.reading.pipe) return config;
    return with_key(std::move(config), "data.cache", (directory_.scratch() / "cache").string());
  }

  GivenConfig first_config() const {
    GivenConfig config = request_.config;
    const bool has_own_holdout = config.merged().find_dotted("data.holdout") != nullptr && job_.data.holdout > 0;
    if (job_.data.valid.empty() && !has_own_holdout) config = with_key(config, "data.holdout", kSearchHoldout);
    if (job_.data.valid.empty()) config = with_key(config, "train.refit", false);
    return with_cache(config);
  }

  // The final model takes back what `first_config` has changed.
  std::string final_config(const Choices& choices) {
    const GivenConfig config =
        with_own(with_choices(uncached_base(), choices),
                 {"data.holdout", "data.holdout_by", "train.refit", "data.cache", "data.cache_gib"});
    return to_yaml(read_repeatable_job(config, unheard_).resolved);
  }

  // Gives the finished trials, the best first.
  std::vector<size_t> ranking() const {
    std::vector<size_t> order;
    for (size_t trial = baseline(); trial < trials().size(); ++trial) {
      if (trials()[trial].state == Trial::State::kFinished) order.push_back(trial);
    }
    std::ranges::stable_sort(order, std::greater(), [&](size_t trial) { return merit(*trials()[trial].value); });
    return order;
  }

  std::vector<Finalist> choose_finalists() const {
    std::vector<Finalist> finalists(1);
    double seconds = full_size_seconds(0);
    for (const size_t trial : ranking()) {
      if (trial == baseline() || finalists.size() > kFinalists) break;
      seconds += full_size_seconds(trial);
      if (finalists.size() > 1 && seconds > kMostForReruns * budget()) break;
      finalists.push_back({trial});
    }
    return finalists;
  }

  double seconds_for_final_run() const {
    double longest = 0;
    for (const Finalist& each : choose_finalists()) longest = std::max(longest, full_size_seconds(each.trial));
    return kFinalRunInTrials * longest;
  }

  double seconds_for_round() const {
    double sum = 0;
    for (const Finalist& each : choose_finalists()) sum += full_size_seconds(each.trial);
    return sum;
  }

  // A trial that wins is run again twice over: as a finalist, and as the final model.
  double seconds_for_trials() const {
    const double round = seconds_for_round();
    return budget() - now() - seconds_for_final_run() -
           std::max(round, std::min(kReruns * round, kMostForReruns * budget()));
  }

  // The first trials stray far from the default. Later ones stay near one of the best.
  std::optional<Choices> propose(const SearchSpace& space) const {
    constexpr size_t kAttempts = 1000;
    constexpr size_t kParents = 3;
    if (trials().size() == baseline()) return screening_;
    Random random(substream(job_.train.seed, trials().size()));
    const std::vector<size_t> best = ranking();
    for (size_t attempt = 0; attempt < kAttempts; ++attempt) {
      const bool explores = trials().size() <= baseline() + kExploringTrials || best.empty() || attempt > kAttempts / 2;
      const size_t parent = explores ? baseline() : best[random.below(std::min(kParents, best.size()))];
      Choices choices = space.vary(trials()[parent].choices, explores ? 0.5 : 0.2, random);
      if (std::ranges::count(trials(), choices, &Trial::choices) == 0) return choices;
    }
    return std::nullopt;
  }

  // A trial is poor if most others were better after as many epochs. A slow starter is given a third of the default's.
  bool is_poor(const Trial& trial) const {
    constexpr size_t kLeastOthers = 3;
    if (trial.curve.size() <= trials().front().curve.size() / 3) return false;
    size_t others = 0;
    size_t better = 0;
    for (const Trial& other : std::span(trials()).subspan(baseline())) {
      if (other.curve.empty() || (other.state != Trial::State::kFinished && other.curve.size() < trial.curve.size()))
        continue;
      ++others;
      if (merit(other.curve[std::min(other.curve.size(), trial.curve.size()) - 1]) > merit(trial.curve.back()))
        ++better;
    }
    return others >= kLeastOthers && 2 * better > others;
  }

  void stop_at(double deadline) const {
    if (now() > deadline) throw GivenUp(Trial::State::kTooSlow);
  }

  ScratchRun::Watch watch_for(Trial& trial, double deadline) const {
    return [this, &trial, deadline](const TrainState& state) {
      stop_at(deadline);
      if (!state.best || trial.curve.size() >= state.epochs) return;
      trial.value = trial.curve.emplace_back(*state.best->monitored);
      if (!trials().empty() && is_poor(trial)) throw GivenUp(Trial::State::kPoor);
    };
  }

  ScratchRun train_once(const GivenConfig& config, const std::string& name, const ScratchRun::Watch& watch) const {
    return {config, directory_.scratch() / "run", name, log_, Part::kSearched, watch};
  }

  double value_of(const ScratchRun& run) const {
    const MetricValues metrics = run.result().metrics();
    const auto found = std::ranges::find(metrics, job_.monitor.key, &MetricValue::key);
    if (found != metrics.end() && found->value) return *found->value;
    throw DataError("{} is undefined on the validation data, so it cannot choose among trials\n  give more data",
                    printable(job_.monitor.key));
  }

  void try_default() {
    const Stopwatch clock;
    Trial trial;
    try {
      ScratchRun run = train_once(first_config(), "trial 1", watch_for(trial, budget() / 3));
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
        now() + std::min(seconds_for_trials(), left / (1 + (1 + kFinalRunInTrials) * full_size_cost()));
    try {
      trial.value = value_of(train_once(with_choices(base(), choices), fmt::format("trial {}", trials().size() + 1),
                                        watch_for(trial, deadline)));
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
    std::vector<Finalist> finalists = choose_finalists();
    const double deadline = budget() - seconds_for_final_run();
    for (size_t round = 1; round <= kReruns && finalists.size() > 1 && now() + seconds_for_round() / 2 < deadline;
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
      first_reserved_ = train_once(base(), "trial 1", {}).measure({}, Part::kReserved, group_column(job_));
    return {{0, {*trials().front().value}, {*first_reserved_}}};
  }

  std::vector<Finalist> after_round(const std::vector<Finalist>& before, size_t seed, double deadline) const {
    std::vector<Finalist> after;
    for (Finalist finalist : before) {
      const std::string name = fmt::format("trial {} again, with seed {}", finalist.trial + 1, seed);
      try {
        ScratchRun run =
            train_once(with_key(with_choices(base(), full_size_choices(finalist.trial)), "train.seed", seed), name,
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
  Log unheard_;
  SearchRecord record_;
  double earlier_seconds_;
  Stopwatch clock_;
  std::optional<Measurement> first_reserved_;
  Choices screening_;  // what all trials after the first have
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
