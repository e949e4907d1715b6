#include "cli/arguments.h"

#include <CLI/CLI.hpp>

#include "core/base/error.h"

#include "cli/commands/commands.h"
#include "cli/job/runtime.h"

namespace rectool {
namespace {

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
  CLI::App root("Trains click models, top-ten lists and word2vec from your own logs, and serves them.", "rectool");
  root.footer(
      "Examples:\n  rectool train --data clicks.csv --label click\n  rectool train --data purchases.csv --user "
      "customer --item product\n\n`rectool COMMAND --help` has each command's "
      "options.");
  root.set_version_flag("--version", "", "Show the version and what was built in");
  root.require_subcommand(0, 1);
  std::vector<Subcommand> subcommands;
  const auto add_group = [&](const char* heading, std::initializer_list<Subcommand> group) {
    for (const Subcommand& subcommand : group) subcommands.emplace_back(subcommand).app->group(heading);
  };
  add_group("Make a model", {add_check_data(root), add_train(root, arguments), add_tune(root)});
  add_group("Judge it", {add_eval(root, arguments), add_compare(root)});
  add_group("Use it", {add_predict(root), add_recommend(root), add_serve(root), add_export(root)});
  add_group("Clusters, GPUs and trials", {add_serve_ps(root), add_diagnose(root), add_bench(root), add_synth(root)});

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
