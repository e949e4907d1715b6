#pragma once

#include "cli/arguments.h"
#include "cli/options.h"

namespace rectool {

// Each function adds one command's flags to the parser. They are bound to values that its Command will read.
struct Subcommand {
  CLI::App* app;
  Command command;
};

// These two start the other workers of a local cluster with the same `command_line`.
Subcommand add_train(CLI::App& root, const Names& command_line);
Subcommand add_eval(CLI::App& root, const Names& command_line);

Subcommand add_predict(CLI::App& root);
Subcommand add_recommend(CLI::App& root);
Subcommand add_serve(CLI::App& root);
Subcommand add_compare(CLI::App& root);
Subcommand add_tune(CLI::App& root);
Subcommand add_export(CLI::App& root);
Subcommand add_check_data(CLI::App& root);
Subcommand add_serve_ps(CLI::App& root);
Subcommand add_bench(CLI::App& root);
Subcommand add_diagnose(CLI::App& root);
Subcommand add_synth(CLI::App& root);

}  // namespace rectool
