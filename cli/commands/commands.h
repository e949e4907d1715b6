#pragma once

#include <optional>

#include "core/base/json.h"
#include "core/base/log.h"
#include "core/base/text.h"

// The subcommands, as main hands them their flags.
namespace rectool {

struct ConfigFlags {
  std::optional<std::string> file;
  Names overrides;  // key=value
  // Shorthands for common keys.
  Names data;
  Names valid;
  Names label;
  Names ignore;
  std::optional<std::string> model;
  std::optional<std::string> init_from;
  std::optional<std::string> output;
};

struct AccessFlags {
  std::optional<std::string> key_file;
  bool insecure = false;
};

struct ClusterFlags {
  std::optional<uint64_t> workers;
  std::optional<uint64_t> server_count;
  std::optional<uint64_t> rank;
  std::optional<std::string> servers;
  std::optional<std::string> rendezvous;
  std::optional<std::string> worker_addresses;  // fleetrun's --workers
  AccessFlags access;
  // What falls to this process of a fleet: servers to start, and the other workers of its host.
  Names own_servers;
  std::vector<size_t> own_ranks;
  bool alone = false;  // whatever a launcher says
  Names command_line;  // for the workers that this process starts
};

struct TrainFlags {
  ConfigFlags config;
  ClusterFlags cluster;
  bool overwrite = false;
  bool resume = false;
  bool resume_or_start = false;
  bool print_graph = false;
};

// For the commands that use a saved model.
struct RunFlags {
  ConfigFlags config;
  std::optional<std::string> run;
  std::optional<std::string> checkpoint;
  Names data;
};

// Which of a model's vectors.
struct TableFlags {
  std::optional<std::string> table;
  std::optional<std::string> layer;
};

struct VectorFlags : TableFlags {
  std::optional<std::string> questions;
  std::string scoring = "gensim";
  std::optional<uint64_t> commonest;
  Names similar;
  uint64_t top = 10;
};

struct EvalFlags : RunFlags {
  ClusterFlags cluster;
  VectorFlags vectors;
  std::optional<std::string> by;
};

struct ExportFlags : RunFlags, TableFlags {
  std::string format;
  std::string output;
  bool external_data = false;
};

struct BenchFlags {
  ConfigFlags config;
  std::optional<std::string> questions;
  std::optional<uint64_t> dim;
  std::optional<uint64_t> epochs;
  std::optional<uint64_t> threads;
  Names modes{"local", "async", "geo"};
  std::vector<uint64_t> nodes;
  std::optional<std::string> report;
};

struct PredictFlags : RunFlags {
  Names keep;
  std::optional<std::string> layer;
  std::optional<std::string> output;
};

struct CheckFlags {
  ConfigFlags config;
  std::optional<std::string> run;
  std::optional<std::string> checkpoint;
  bool strict = false;
  std::optional<std::string> write_config;
  std::optional<std::string> report;
};

struct ServeFlags {
  std::string listen;
  AccessFlags access;
  std::optional<uint64_t> threads;
  double startup_timeout_s = 0;
  bool prints_address = true;
};

struct DiagnoseFlags {
  std::optional<std::string> explain;
  std::optional<std::string> explain_log;
  uint64_t device = 0;
  double timeout_s = 0;
  std::optional<std::string> probe;  // given by the parent of a probe's process
};

struct SynthFlags {
  std::string shape;
  uint64_t rows = 100'000;
  uint64_t seed = 1;
  std::string output;
};

// What a command has to say on stdout: `json` for --json, otherwise `text`. main adds the warnings.
struct Report {
  Json& json;
  std::string text;
  int exit_code = 0;
  bool silent = false;  // rank 0 speaks for a job that has succeeded
};

void train_command(const TrainFlags& flags, Log& log, Report& report);
void eval_command(const EvalFlags& flags, Log& log, Report& report);
void predict_command(const PredictFlags& flags, Log& log);
void export_command(const ExportFlags& flags, Log& log, Report& report);
void bench_command(const BenchFlags& flags, Log& log, Report& report);
void check_data_command(const CheckFlags& flags, Log& log, Report& report);
void serve_command(const ServeFlags& flags, Log& log);
void diagnose_command(const DiagnoseFlags& flags, Log& log, Report& report);
void synth_command(const SynthFlags& flags, Report& report);

void write_warnings(const Log& log, Json& object);

}  // namespace rectool
