#pragma once

#include <CLI/CLI.hpp>

#include "cli/job/train_plan.h"
#include "cli/job/vectors.h"
#include "cli/launch/launch_options.h"

namespace rectool {

// These helpers declare flags in the same way for every command.

// CLI11 would read "-1" as a huge count and "010" as 8, so a count is checked first.
std::string check_digits(const std::string& text);
// CLI11 takes "[UNK]" for a list, and strips its brackets. A NUL after them prevents that, and `as_typed` removes it.
std::string protect_brackets(const std::string& argument);
std::string as_typed(std::string text);

template <class T>
CLI::Option* add_count(CLI::App& app, const char* name, T& value, const char* help) {
  return app.add_option(name, value, help)->type_name("N")->check(check_digits);
}

template <class T>
CLI::Option* add_text(CLI::App& app, const char* name, T& value, const char* type, const char* help) {
  return app.add_option(name, value, help)->type_name(type)->transform(as_typed);
}

CLI::App& add_subcommand(CLI::App& root, const char* name, const char* summary, const std::string& examples);
// Adds a flag that says what to do with what the output directory already holds.
CLI::Option* add_if_exists(CLI::App& app, const char* name, IfRunExists& choice, IfRunExists value, const char* help);
void add_json(CLI::App& app);
void add_report(CLI::App& app, std::optional<std::string>& file);
void add_table(CLI::App& app, TableChoice& choice);
void add_access(CLI::App& app, AccessOptions& access);
void add_cluster(CLI::App& app, LaunchOptions& launch, const Names& command_line);

}  // namespace rectool
