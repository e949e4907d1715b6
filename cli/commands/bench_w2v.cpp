#include <nlohmann/json.hpp>

#include "core/base/atomic_file.h"
#include "core/base/machine.h"
#include "core/config/yaml.h"
#include "core/synth/text.h"
#include "eval/vectors/analogies.h"

#include "cli/commands/commands.h"
#include "cli/config_flags.h"
#include "cli/job/runtime.h"
#include "cli/job/train.h"
#include "cli/output/bench_report.h"
#include "cli/output/page_file.h"
#include "cli/output/train_report.h"

namespace rectool {
namespace {

struct BenchFlags {
  ConfigFlags config;
  std::optional<std::string> questions;
  std::optional<uint64_t> dim;
  std::optional<uint64_t> epochs;
  std::optional<uint64_t> threads;
  Names modes = bench_modes();
  std::vector<uint64_t> nodes;
  std::optional<std::string> report;
};

// Published accuracies are nearly all among so many of the commonest words.
constexpr size_t kWordsScored = 30'000;

constexpr uint64_t kGeneratedLines = 50'000;
constexpr double kSecondsToStart = 60;
constexpr double kSecondsToExit = 10;

// A config file brings `train`'s defaults, and not the benchmark's.
Node bench_config(const BenchFlags& flags, Log& log) {
  const Node model = Node::map({{"embedding_dim", size_t{300}}, {"subsample", 1e-4}});
  const GivenConfig given = read_given_config(flags.config, ConfigUse::kTrain, log);
  Node config = given.file
                    ? given.merged()
                    : given.laid_over(Node::map({{"model", model}, {"train", Node::map({{"epochs", size_t{3}}})}}));
  if (const Node* type = config.find_dotted("model.type"); type != nullptr && type->text != "word2vec") {
    throw ConfigError("{}: model.type: bench-w2v measures word2vec, not {}", type->origin, quote(type->text));
  }
  config.set_dotted("model.type", "word2vec");
  const auto set = [&](std::string_view key, const std::optional<uint64_t>& count, const char* flag) {
    if (!count) return;
    Node value(*count);
    value.origin = flag;
    config.set_dotted(key, value);
  };
  set("model.embedding_dim", flags.dim, "--dim");
  set("train.epochs", flags.epochs, "--epochs");
  set("train.threads", flags.threads, "--threads");
  return config;
}

// This process is node 0 of every run, or the node that a launcher made it.
class Bench {
 public:
  Bench(const BenchFlags& flags, Log& log)
      : log_(log), placement_(find_placement({})), config_(bench_config(flags, log)) {
    if (placement_.shares_terminal()) log.silence();
    choose_grid(flags);
    std::optional<Path> questions = flags.questions;
    if (config_.find_dotted("data.train") == nullptr) {
      const Path text = scratch_.path() / "text.txt";
      write_synthetic_text(kGeneratedLines, 1, text, scratch_.path() / "questions.txt");
      config_.set_dotted("data.train", text.string());
      if (!questions) questions = scratch_.path() / "questions.txt";
    }
    if (questions && placement_.rank == 0) questions_ = read_questions(*questions);
    Placement largest = placement_;
    if (!launched()) largest.on_this_host = std::ranges::max(grid_, {}, &BenchRun::nodes).nodes;
    threads_ = thread_count(read_job(config_, log), largest);
    // A launcher's ranks meet through a directory that they all see.
    runs_ = launched() ? std::filesystem::absolute(fmt::format(".bench-w2v-{:016x}", hash_text(placement_.job_id)))
                       : scratch_.path() / "runs";
    if (placement_.rank == 0) shared_.emplace(runs_);
  }

  // What is done is shown even if a later run fails.
  void run(const std::optional<std::string>& page_file, Report& report) {
    report.silent = placement_.rank > 0;
    with_page(report.silent ? std::nullopt : page_file, "rectool bench-w2v", log_, [&](Page& page) {
      std::vector<BenchRun> done;
      try {
        run_grid(done, report);
      } catch (...) {
        report_bench(done, host_cores(placement_), report, page);
        throw;
      }
      report_bench(done, host_cores(placement_), report, page);
    });
  }

 private:
  bool launched() const { return placement_.workers > 1; }

  void run_grid(std::vector<BenchRun>& done, Report& report) {
    for (BenchRun run : grid_) {
      if (run.mode == "local" && placement_.rank > 0) continue;
      run.threads = threads_;
      const size_t here = launched() ? std::min(run.nodes, placement_.on_this_host) : run.nodes;
      run.oversubscribed = here * run.threads > host_cores(placement_) || run.threads > usable_cores();
      log_.info("{} on {} of {}", run.mode, count_of(run.nodes, "node"), count_of(run.threads, "thread"));
      report.exit_code = measure(run);
      if (report.exit_code != 0) break;
      done.push_back(run);
    }
  }

  void choose_grid(const BenchFlags& flags) {
    std::vector<uint64_t> counts = flags.nodes;
    if (counts.empty()) counts = launched() ? std::vector{placement_.workers} : std::vector<uint64_t>{1, 2, 4};
    if (launched() && counts != std::vector{placement_.workers}) {
      throw ConfigError("--nodes: the launcher started {} ranks, and each is a node", placement_.workers);
    }
    for (const uint64_t nodes : counts) {
      if (nodes == 0 || nodes > kMaxWorkers) throw ConfigError("--nodes: expected 1 to {}", kMaxWorkers);
    }
    for (const std::string& mode : flags.modes) {
      for (const uint64_t nodes : mode == "local" ? std::vector<uint64_t>{1} : counts) grid_.push_back({mode, nodes});
    }
    // Last, so that the other ranks need not wait for it.
    if (launched())
      std::stable_partition(grid_.begin(), grid_.end(), [](const BenchRun& run) { return run.mode != "local"; });
  }

  Path write_config(const BenchRun& run, const Path& output) const {
    if (reads_standard_input(config_)) {
      throw ConfigError("--corpus: each run reads it again, so it cannot be standard input");
    }
    Node config = config_;
    config.set("output", output.string());
    config.set_dotted("train.threads", run.threads);
    if (!launched() && config.find_dotted("cluster.startup_timeout_s") == nullptr) {
      config.set_dotted("cluster.startup_timeout_s", kSecondsToStart);
    }
    if (run.mode != "local") parse_assignment("cluster.mode=" + run.mode).apply_to(config);
    Path file = scratch_.path() / "config.yaml";
    write_file(file, to_yaml(read_job(std::move(config), log_).resolved));
    return file;
  }

  // Returns the exit code of training, which is not 0 if a signal stopped it.
  int measure(BenchRun& run) {
    const Path output = runs_ / fmt::format("{}-{}", run.mode, run.nodes);
    const Path config_file = write_config(run, output);
    LaunchOptions options{.launcher = run.mode == "local" ? "none" : "auto"};
    LocalProcesses others(scratch_.path() / "logs");
    if (run.mode != "local" && !launched()) {
      options = {.workers = run.nodes, .rank = 0, .rendezvous = free_loopback_address().str()};
      for (size_t rank = 1; rank < run.nodes; ++rank) {
        others.start_worker(rank, {"train", "-c", config_file, "--rendezvous", *options.rendezvous, "--worker-num",
                                   std::to_string(run.nodes), "--rank", std::to_string(rank)});
      }
    }
    others.watch([this](const Error& death) { log_.info("{}", death.what()); });
    SilentLog quiet;
    Report report;
    TrainReporter reporter(quiet, report);
    const TrainResult result = train({.file = config_file, .from_file = load_yaml(config_file)},
                                     IfRunExists::kOverwrite, {options, find_placement(options)}, reporter, quiet);
    release_stop_signals();
    others.wait(kSecondsToExit);
    for (const Warning& warning : quiet.warnings()) log_.warn(warning.code, "{}", warning.message);
    if (report.exit_code != 0 || placement_.rank > 0) return report.exit_code;

    const ScratchDirectory used(output);
    const auto words = static_cast<double>(result.state.rows_trained);
    run.words_per_second = *result.rows_per_second;
    run.kept_words_per_second = *result.words->kept_per_second;
    run.cpu_seconds_per_word = result.time.cpu_seconds / words;
    run.bytes_per_word = static_cast<double>(result.time.bytes_in_training) / words;
    if (questions_.empty()) return 0;
    const SavedModel model({.run = output}, Purpose::kMeasure, quiet);
    ThreadPool pool(thread_count(model.job));
    run.accuracy =
        score_analogies(load_vectors(model, {}, quiet), questions_, Scoring::kGensim, kWordsScored, *make_backend(pool))
            .total.accuracy();
    return 0;
  }

  Log& log_;
  Placement placement_;
  Node config_;
  std::vector<BenchRun> grid_;
  size_t threads_ = 0;
  std::vector<QuestionSection> questions_;
  ScratchDirectory scratch_;
  Path runs_;
  std::optional<ScratchDirectory> shared_;
};

void bench_command(const BenchFlags& flags, Log& log, Report& report) { Bench(flags, log).run(flags.report, report); }

}  // namespace

Subcommand add_bench(CLI::App& root) {
  auto flags = std::make_shared<BenchFlags>();
  CLI::App& app = add_subcommand(
      root, "bench-w2v", "Measure word2vec's speed and accuracy, by mode and node count",
      "  rectool bench-w2v\n"
      "  rectool bench-w2v --corpus text.zst --questions questions-words.txt --modes local,geo --nodes 2,4\n"
      "  mpirun -n 8 --map-by node --bind-to none rectool bench-w2v --corpus text.zst");
  add_config(app, flags->config);
  add_text(app, "--corpus", flags->config.data, "PATH", "The text; by default one is generated, with questions");
  add_text(app, "--questions", flags->questions, "FILE", "Word analogies to score");
  add_count(app, "--dim", flags->dim, "The vectors' dimension (300)");
  add_count(app, "--epochs", flags->epochs, "Passes over the text (3)");
  add_count(app, "--threads", flags->threads, "Of each node; by default the cores shared among the most nodes");
  add_text(app, "--modes", flags->modes, "MODE,...", "By default all")
      ->delimiter(',')
      ->check(CLI::IsMember(flags->modes));
  add_count(app, "--nodes", flags->nodes, "Node counts, such as 1,2,4 (the default); a launcher gives its own")
      ->delimiter(',');
  add_text(app, "--report", flags->report, "FILE", "Plot speed by node count, as an HTML page");
  add_json(app);
  return {&app, [flags](Log& log, Report& report) { bench_command(*flags, log, report); }};
}

}  // namespace rectool
