#include "cli/arguments.h"

#include <CLI/CLI.hpp>

#include "cli/job/runtime.h"
#include "cli/launch/gpu_probes.h"
#include "core/base/error.h"

namespace rectool {
namespace {

// CLI11 would read "-1" as a huge count and "010" as 8.
std::string check_digits(const std::string& text) {
  return parse_canonical(text) ? "" : "expected a whole number, found " + quote(text);
}

template <class T>
CLI::Option* add_count(CLI::App& app, const char* name, T& value, const char* help) {
  return app.add_option(name, value, help)->type_name("N")->check(check_digits);
}

// CLI11 takes "[UNK]" for a list, and strips its brackets. A NUL after them, which no argument has, prevents that.
std::string protect_brackets(const std::string& argument) {
  return argument.ends_with(']') ? argument + '\0' : argument;
}

std::string as_typed(std::string text) {
  std::erase(text, '\0');
  return text;
}

template <class T>
CLI::Option* add_text(CLI::App& app, const char* name, T& value, const char* type, const char* help) {
  return app.add_option(name, value, help)->type_name(type)->transform(as_typed);
}

void add_json(CLI::App& app) { app.add_flag("--json")->description("Print the result as one JSON object"); }

void add_config(CLI::App& app, ConfigFlags& flags) {
  add_text(app, "-c,-m,--config,--config_yaml", flags.file, "FILE", "A YAML config: rectool's or PaddleRec's");
  add_text(app, "-o,--set,--opt", flags.overrides, "KEY=VALUE",
           "Set config keys, such as train.epochs=3; later ones win");
}

void add_shorthands(CLI::App& app, ConfigFlags& flags) {
  add_config(app, flags);
  add_text(app, "--data", flags.data, "PATH",
           "Training data: files, directories, globs, or - for standard input (data.train)");
  add_text(app, "--valid", flags.valid, "PATH", "Validation data (data.valid)");
  add_text(app, "--label", flags.label, "COLUMN", "What to predict (data.label)");
  add_text(app, "--ignore", flags.ignore, "COLUMN", "Columns that are not features (data.ignore)");
  add_text(app, "--model", flags.model, "TYPE", "lr, fm, deepfm, dcn_v2, mmoe, word2vec, ... (model.type)");
}

void add_run(CLI::App& app, RunFlags& flags) {
  add_text(app, "--run", flags.run, "DIR", "The directory that `train` wrote");
  add_text(app, "--checkpoint", flags.checkpoint, "WHICH", "best, last or a step");
  add_config(app, flags.config);
}

void add_table(CLI::App& app, TableFlags& flags) {
  add_text(app, "--table", flags.table, "NAME",
           "Whose vectors: a slot's table; for word2vec, input (default) or output");
  add_text(app, "--layer", flags.layer, "NAME", "Which embedding layer of that table; by default the widest");
}

void add_access(CLI::App& app, AccessFlags& flags) {
  add_text(app, "--key-file", flags.key_file, "FILE", "The job's key; or set RECTOOL_KEY");
  app.add_flag("--insecure", flags.insecure, "Listen beyond loopback without a key");
}

void add_cluster(CLI::App& app, ClusterFlags& flags, const Names& command_line) {
  flags.command_line = command_line;
  add_count(app, "--worker-num,--worker_num", flags.workers,
            "Workers in the job; without --servers or --rendezvous, starts them here");
  add_count(app, "--server-num,--server_num", flags.server_count, "Parameter servers to start here");
  add_text(app, "--servers", flags.servers, "HOST:PORT,...", "Running servers to work with");
  add_text(app, "--workers", flags.worker_addresses, "HOST:PORT,...",
           "As fleetrun's: with --servers, starts this host's entries of both");
  add_text(app, "--rendezvous", flags.rendezvous, "HOST:PORT",
           "Where ranks that each host a server meet: an address of rank 0");
  add_count(app, "--rank", flags.rank, "This worker's number, from 0; mpirun and srun give it themselves");
  add_access(app, flags.access);
}

// Each subcommand binds its options to flags that it shares with the Command that it gives.
struct Subcommand {
  CLI::App* app;
  Command command;
};

CLI::App& add_subcommand(CLI::App& root, const char* name, const char* job, const std::string& examples) {
  return *root.add_subcommand(name, job)->footer("Example:\n" + examples);
}

Subcommand add_train(CLI::App& root, const Names& command_line) {
  auto flags = std::make_shared<TrainFlags>();
  CLI::App& app = add_subcommand(root, "train", "Train a model",
                                 "  rectool train --data clicks.csv --label click\n"
                                 "  rectool train -c job.yaml --set train.epochs=3 --output runs/first --resume\n"
                                 "  rectool train --init-from runs/monday --data tuesday/ --output runs/tuesday\n"
                                 "  rectool train -c job.yaml --worker-num 4 --server-num 2");
  add_shorthands(app, flags->config);
  add_text(app, "--output", flags->config.output, "DIR",
           "Where the run is saved; by default a new directory under runs/");
  add_text(app, "--init-from", flags->config.init_from, "DIR",
           "Continue that run's model on new data (train.init_from)");
  CLI::Option* overwrite = app.add_flag("--overwrite", flags->overwrite, "Replace the run in the output directory");
  CLI::Option* resume = app.add_flag("--resume", flags->resume, "Go on from its last checkpoint")->excludes(overwrite);
  app.add_flag("--resume-or-start", flags->resume_or_start, "The same, but accept no run, and a finished one")
      ->excludes(overwrite, resume);
  app.add_flag("--print-graph", flags->print_graph, "Print the model as editable layers, and stop");
  add_cluster(app, flags->cluster, command_line);
  add_json(app);
  return {&app, [flags](Log& log, Report& report) { train_command(*flags, log, report); }};
}

Subcommand add_eval(CLI::App& root, const Names& command_line) {
  auto flags = std::make_shared<EvalFlags>();
  CLI::App& app = add_subcommand(root, "eval", "Measure a saved model",
                                 "  rectool eval --run runs/first --data test.csv\n  rectool eval --run runs/words "
                                 "--questions questions-words.txt --similar paris");
  add_run(app, *flags);
  add_text(app, "--data", flags->data, "PATH", "Labelled data; by default the run's validation data");
  VectorFlags& vectors = flags->vectors;
  CLI::Option* questions = add_text(app, "--questions", vectors.questions, "FILE", "Word analogies to score");
  add_text(app, "--scoring", vectors.scoring, "RULE", "Whose way of scoring them")
      ->check(CLI::IsMember({"gensim", "paddle"}))
      ->needs(questions)
      ->capture_default_str();
  add_count(app, "--commonest", vectors.commonest, "Use only so many words: 300,000 for gensim, all for paddle")
      ->needs(questions);
  CLI::Option* similar = add_text(app, "--similar", vectors.similar, "WORD", "List the nearest neighbours of these");
  add_count(app, "--top", vectors.top, "How many")->needs(similar)->capture_default_str();
  add_text(app, "--by", flags->by, "COLUMN", "Also give the metrics for each value of a column, or for each `file`")
      ->excludes(questions, similar);
  add_table(app, vectors);
  add_cluster(app, flags->cluster, command_line);
  add_json(app);
  return {&app, [flags](Log& log, Report& report) { eval_command(*flags, log, report); }};
}

Subcommand add_predict(CLI::App& root) {
  auto flags = std::make_shared<PredictFlags>();
  CLI::App& app = add_subcommand(root, "predict", "Score rows with a saved model",
                                 "  rectool predict --run runs/first --data new.csv --keep user --output scores.csv");
  add_run(app, *flags);
  add_text(app, "--data", flags->data, "PATH", "The rows to score; they need no label")->required();
  add_text(app, "--keep", flags->keep, "COLUMN", "Columns to copy beside the scores");
  add_text(app, "--layer", flags->layer, "NAME", "Write this layer's values in place of the scores");
  add_text(app, "--output", flags->output, "FILE",
           "Where to write, by default standard output; .jsonl, .gz and .zst in the name choose the form");
  return {&app, [flags](Log& log, Report&) { predict_command(*flags, log); }};
}

Subcommand add_export(CLI::App& root) {
  auto flags = std::make_shared<ExportFlags>();
  CLI::App& app = add_subcommand(
      root, "export", "Write a model, or a table's vectors, for other tools",
      "  rectool export --run runs/first --format onnx --output model.onnx\n"
      "  rectool export --run runs/words --format word2vec --output words.bin\n"
      "  rectool export --run runs/first --table user --data clicks.csv --format tsv --output users.tsv");
  add_run(app, *flags);
  add_text(app, "--format", flags->format, "FORMAT", "onnx is the whole model; word2vec is the binary form")
      ->required()
      ->check(CLI::IsMember({"onnx", "word2vec", "word2vec-text", "tsv"}));
  add_text(app, "--output", flags->output, "FILE", "Where to write")->required();
  app.add_flag("--external-data", flags->external_data,
               "For onnx: keep the weights in FILE.data, as a model over 2 GiB does anyway");
  add_table(app, *flags);
  add_text(app, "--data", flags->data, "PATH", "Data from which to recover the names of hashed keys");
  add_json(app);
  return {&app, [flags](Log& log, Report& report) { export_command(*flags, log, report); }};
}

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

Subcommand add_check_data(CLI::App& root) {
  auto flags = std::make_shared<CheckFlags>();
  CLI::App& app =
      add_subcommand(root, "check-data", "Validate and profile data without training",
                     "  rectool check-data -c job.yaml\n  rectool check-data --data clicks.csv --label click\n"
                     "  rectool check-data --run runs/monday --data tuesday/ --strict");
  add_shorthands(app, flags->config);
  CLI::Option* run =
      add_text(app, "--run", flags->run, "DIR", "Say how --data differs from what that run was trained on");
  add_text(app, "--checkpoint", flags->checkpoint, "WHICH", "best, last or a step")->needs(run);
  add_text(app, "--write-config", flags->write_config, "FILE", "Write a commented config for this data")->excludes(run);
  add_text(app, "--report", flags->report, "FILE", "Show the slots' profile as an HTML page");
  app.add_flag("--strict", flags->strict, "Exit 3 on warnings too");
  add_json(app);
  return {&app, [flags](Log& log, Report& report) { check_data_command(*flags, log, report); }};
}

Subcommand add_serve_ps(CLI::App& root) {
  auto flags = std::make_shared<ServeFlags>(ServeFlags{.startup_timeout_s = kStartupTimeout});
  CLI::App& app = add_subcommand(root, "serve-ps", "Run one parameter server, until its job ends",
                                 "  rectool serve-ps --listen 0.0.0.0:7000 --key-file job.key");
  add_text(app, "--listen", flags->listen, "HOST:PORT", "Port 0 takes a free one; the address is printed")->required();
  add_access(app, flags->access);
  add_count(app, "--threads", flags->threads, "By default the cores that the process may use");
  add_text(app, "--startup-timeout", flags->startup_timeout_s, "SECONDS", "How long to wait for the first worker")
      ->check(CLI::PositiveNumber.description(""))
      ->capture_default_str();
  return {&app, [flags](Log& log, Report&) { serve_command(*flags, log); }};
}

Subcommand add_diagnose(CLI::App& root) {
  auto flags = std::make_shared<DiagnoseFlags>(DiagnoseFlags{.timeout_s = kProbeSeconds});
  CLI::App& app =
      add_subcommand(root, "diagnose-cuda", "Say why the GPU does or does not work, or what an NVIDIA error means",
                     "  rectool diagnose-cuda\n  rectool diagnose-cuda --explain cublas:13\n  rectool diagnose-cuda "
                     "--explain-log train.log");
  CLI::Option* explain =
      add_text(app, "--explain", flags->explain, "CODE", "A number, LIBRARY:NUMBER, or a symbolic name");
  CLI::Option* log_file =
      add_text(app, "--explain-log", flags->explain_log, "FILE", "A log of any framework")->excludes(explain);
  add_count(app, "--device", flags->device, "The GPU to try")->capture_default_str()->excludes(explain, log_file);
  add_text(app, "--timeout", flags->timeout_s, "SECONDS", "After which a probe counts as hung")
      ->check(CLI::PositiveNumber.description(""))
      ->capture_default_str();
  app.add_option("--probe", flags->probe)->group("");
  add_json(app);
  return {&app, [flags](Log& log, Report& report) { diagnose_command(*flags, log, report); }};
}

Subcommand add_synth(CLI::App& root) {
  auto flags = std::make_shared<SynthFlags>();
  CLI::App& app = add_subcommand(root, "synth", "Generate data with a planted signal, and its config",
                                 "  rectool synth --shape criteo --rows 100000 --output clicks");
  add_text(app, "--shape", flags->shape, "SHAPE", "The kind of data")
      ->required()
      ->check(CLI::IsMember({"criteo", "towers", "text"}));
  add_count(app, "--rows", flags->rows, "Training rows; validation gets a fifth as many")->capture_default_str();
  add_count(app, "--seed", flags->seed, "The same seed gives the same files")->capture_default_str();
  add_text(app, "--output", flags->output, "DIR", "Gets the data and config.yaml")->required();
  add_json(app);
  return {&app, [flags](Log&, Report& report) { synth_command(*flags, report); }};
}

Command print(std::string text) {
  return [text = std::move(text)](Log&, Report& report) { report.text = text; };
}

}  // namespace

// It does not ask the parser, since a mistake among the other arguments must be reported as JSON too.
bool asks_for_json(const Names& arguments) {
  constexpr std::string_view kWithValue = "--json=";
  return std::ranges::any_of(arguments, [&](const std::string& argument) {
    bool on = false;
    return argument == "--json" || (argument.starts_with(kWithValue) &&
                                    CLI::detail::lexical_cast(argument.substr(kWithValue.size()), on) && on);
  });
}

Command parse_arguments(const Names& arguments) {
  CLI::App root("Trains sparse recommendation models.", "rectool");
  root.footer(
      "Example:\n  rectool train --data clicks.csv --label click\n\n`rectool COMMAND --help` has each command's "
      "options.");
  root.set_version_flag("--version", "", "Show the version and what was built in");
  root.require_subcommand(0, 1);
  const std::vector<Subcommand> subcommands{
      add_train(root, arguments), add_eval(root, arguments), add_predict(root),  add_export(root), add_check_data(root),
      add_serve_ps(root),         add_bench(root),           add_diagnose(root), add_synth(root)};

  Names names;
  for (const Subcommand& subcommand : subcommands) names.push_back(subcommand.app->get_name());
  if (!arguments.empty() && !arguments.front().starts_with('-') && std::ranges::count(names, arguments.front()) == 0) {
    throw ConfigError("unknown command {}{}\n  one of {}", quote(arguments.front()),
                      suggestion(arguments.front(), names), list_names(names));
  }
  try {
    Names reversed(arguments.size());
    std::ranges::transform(arguments, reversed.rbegin(), protect_brackets);
    root.parse(reversed);
  } catch (const CLI::CallForVersion&) {
    return print(describe_build());
  } catch (const CLI::Success&) {
    return print(root.help());
  } catch (const CLI::ParseError& error) {
    throw ConfigError("{}\n  see `rectool {}--help`", printable(error.what()),
                      root.get_subcommands().empty() ? "" : root.get_subcommands().front()->get_name() + " ");
  }
  for (const Subcommand& subcommand : subcommands) {
    if (subcommand.app->parsed()) return subcommand.command;
  }
  throw ConfigError("no command given\n\n{}", root.help());
}

}  // namespace rectool
