#include "cli/commands/commands.h"
#include "cli/config_flags.h"
#include "cli/job/job_data.h"
#include "cli/output/comparison_report.h"
#include "cli/output/page_file.h"

namespace rectool {
namespace {

constexpr int kWorseExitCode = 7;

struct CompareFlags {
  std::string a;
  std::string b;
  std::optional<size_t> seeds;
  Names data;
  Names overrides;
  bool fail_if_worse = false;
  std::optional<std::string> report;
};

Comparison compare_as_asked(const CompareFlags& flags, Log& log) {
  constexpr size_t kDefaultSeeds = 5;
  constexpr size_t kMaxSeeds = 1000;
  for (const std::string& path : {flags.a, flags.b}) {
    if (!std::filesystem::exists(path)) throw ConfigError("there is no config or run {}", quote(path));
  }
  if (std::ranges::any_of(flags.data, is_standard_input))
    throw ConfigError("--data: standard input is read once\n  save it to a file");
  const bool are_runs = std::filesystem::is_directory(flags.a);
  if (std::filesystem::is_directory(flags.b) != are_runs)
    throw ConfigError(
        "give two configs or two runs, and not one of each\n  a run's config is the config.yaml in its directory");
  if (are_runs) {
    if (flags.seeds) throw ConfigError("--seeds needs configs to train\n  give the config.yaml of each run");
    const auto open = [&](const std::string& run) {
      return open_saved_model({.config = {.overrides = flags.overrides}, .run = run, .data = flags.data},
                              Purpose::kMeasure, log);
    };
    return compare_models(open(flags.a), open(flags.b), log);
  }
  const size_t seeds = flags.seeds.value_or(kDefaultSeeds);
  if (seeds < 1 || seeds > kMaxSeeds) throw ConfigError("--seeds must be from 1 to {}", with_commas(kMaxSeeds));
  const auto read = [&](const std::string& file) {
    return read_given_config({.file = file, .overrides = flags.overrides}, ConfigUse::kTrain, log);
  };
  return compare_configs(read(flags.a), read(flags.b), seeds, absolute_paths(flags.data), log);
}

void compare_command(const CompareFlags& flags, Log& log, Report& report) {
  with_page(flags.report, fmt::format("A: {}, against B: {}", printable(flags.a), printable(flags.b)), log,
            [&](Page& page) {
              const Comparison comparison = compare_as_asked(flags, log);
              report_comparison(comparison, report, page);
              if (flags.fail_if_worse && comparison.outcome() == Outcome::kWorse) report.exit_code = kWorseExitCode;
            });
}

}  // namespace

Subcommand add_compare(CLI::App& root) {
  auto flags = std::make_shared<CompareFlags>();
  CLI::App& app = add_subcommand(root, "compare", "Say whether one config or model is better than another",
                                 "  rectool compare old.yaml new.yaml --seeds 5\n"
                                 "  rectool compare runs/monday runs/tuesday --data wednesday.csv --fail-if-worse");
  add_text(app, "A", flags->a, "PATH", "A config, or the directory of a run")->required();
  add_text(app, "B", flags->b, "PATH", "Another of the same kind")->required();
  add_count(app, "--seeds", flags->seeds, "How often each config is trained; by default 5");
  add_text(app, "--data", flags->data, "PATH", "What both are measured on; by default their validation data");
  add_overrides(app, flags->overrides);
  app.add_flag("--fail-if-worse", flags->fail_if_worse, "Exit with 7 if B is worse beyond chance");
  add_report(app, flags->report);
  add_json(app);
  return {&app, [flags](Log& log, Report& report) { compare_command(*flags, log, report); }};
}

}  // namespace rectool
