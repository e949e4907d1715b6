#include "cli/options.h"

namespace rectool {

std::string check_digits(const std::string& text) {
  return parse_canonical(text) ? "" : "expected a whole number, found " + quote(text);
}

std::string protect_brackets(const std::string& argument) {
  return argument.ends_with(']') ? argument + '\0' : argument;
}

std::string as_typed(std::string text) {
  std::erase(text, '\0');
  return text;
}

CLI::App& add_subcommand(CLI::App& root, const char* name, const char* summary, const std::string& examples) {
  return *root.add_subcommand(name, summary)->footer("Example:\n" + examples);
}

CLI::Option* add_if_exists(CLI::App& app, const char* name, IfRunExists& choice, IfRunExists value, const char* help) {
  return app.add_flag_callback(
      name, [&choice, value] { choice = value; }, help);
}

void add_json(CLI::App& app) { app.add_flag("--json")->description("Print the result as one JSON object"); }

void add_report(CLI::App& app, std::optional<std::string>& file) {
  add_text(app, "--report", file, "FILE", "Also write the result as an HTML page");
}

void add_table(CLI::App& app, TableChoice& choice) {
  add_text(app, "--table", choice.table, "NAME",
           "Whose vectors: a slot's table; for word2vec, input (default) or output");
  add_text(app, "--layer", choice.layer, "NAME", "Which embedding layer of that table; by default the widest");
}

void add_access(CLI::App& app, AccessOptions& access) {
  add_text(app, "--key-file", access.key_file, "FILE", "The job's key; or set RECTOOL_KEY");
  app.add_flag("--insecure", access.insecure, "Listen beyond loopback without a key");
}

void add_cluster(CLI::App& app, LaunchOptions& launch, const Names& command_line) {
  launch.command_line = command_line;
  add_count(app, "--worker-num,--worker_num", launch.workers,
            "Workers in the job; without --servers or --rendezvous, starts them here");
  add_count(app, "--server-num,--server_num", launch.server_count, "Parameter servers to start here");
  add_text(app, "--servers", launch.servers, "HOST:PORT,...", "Running servers to work with");
  add_text(app, "--workers", launch.worker_addresses, "HOST:PORT,...",
           "As fleetrun's: with --servers, starts this host's entries of both");
  add_text(app, "--rendezvous", launch.rendezvous, "HOST:PORT",
           "Where ranks that each host a server meet: an address of rank 0");
  add_count(app, "--rank", launch.rank, "This worker's number, from 0; a launcher gives it itself");
  add_text(app, "--launcher", launch.launcher, "auto|none",
           "With none, ignore the variables of mpirun, srun and torchrun")
      ->check(CLI::IsMember({"auto", "none"}).description(""));
  add_access(app, launch.access);
}

}  // namespace rectool
