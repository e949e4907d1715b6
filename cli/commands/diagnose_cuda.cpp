#include "cli/commands/commands.h"
#include "cli/launch/gpu_probes.h"
#include "cli/output/diagnosis_report.h"

namespace rectool {
namespace {

struct DiagnoseFlags {
  std::optional<std::string> explain;
  std::optional<std::string> explain_log;
  uint64_t device = 0;
  double timeout_s = kProbeSeconds;
  std::optional<std::string> probe;  // given by the parent of a probe's process
};

void diagnose_command(const DiagnoseFlags& flags, Log& log, Report& report) {
  if (flags.explain) return report_statuses(look_up_statuses(*flags.explain), report);
  if (flags.explain_log) return report_logged_failures(scan_log(*flags.explain_log), *flags.explain_log, report);
  if (flags.probe) return run_probe(*flags.probe, flags.device);
  Diagnosis diagnosis = examine_driver(flags.device, flags.timeout_s);
  try_libraries(diagnosis, flags.device, flags.timeout_s);
  report_diagnosis(diagnosis, flags.device, log, report);
}

}  // namespace

Subcommand add_diagnose(CLI::App& root) {
  auto flags = std::make_shared<DiagnoseFlags>();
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

}  // namespace rectool
