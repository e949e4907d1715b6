#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/launch/gpu_probes.h"
#include "core/base/error.h"
#include "core/base/text_table.h"
#include "core/diagnosis/log_scan.h"

namespace rectool {
namespace {

constexpr std::array kOutcomeNames{"ok", "warning", "failed", "skipped"};

Json status_json(const Status& status) {
  return {{"library", name_of(status.library).name},
          {"code", status.code},
          {"name", status.name},
          {"meaning", status.meaning},
          {"advice", status.advice},
          {"sticky", status.sticky}};
}

void explain_status(const std::string& query, Report& report) {
  for (const Status& status : look_up_statuses(query)) {
    report.json["statuses"].push_back(status_json(status));
    report.text += describe(status) + "\n";
  }
}

void explain_log(const Path& path, Report& report) {
  report.json["statuses"] = Json::array();
  for (const LoggedFailure& failure : scan_log(path)) {
    Json entry = status_json(failure.status);
    entry.update({{"line", failure.line},
                  {"text", failure.text},
                  {"count", failure.lines},
                  {"consequence", failure.consequence}});
    report.json["statuses"].push_back(entry);
    const char* role = report.text.empty()   ? "the first error"
                       : failure.consequence ? "probably a consequence of the above"
                                             : "a later error";
    report.text +=
        fmt::format("{}{}:{}: {}{}\n  > {}\n{}\n", report.text.empty() ? "" : "\n", shown(path), failure.line, role,
                    failure.lines > 1 ? fmt::format(", met {} times", with_commas(failure.lines)) : "",
                    printable(failure.text), describe(failure.status));
  }
  if (report.text.empty()) report.text = fmt::format("{}: no NVIDIA error was recognized\n", shown(path));
}

void report_diagnosis(const Diagnosis& diagnosis, size_t device, Log& log, Report& report) {
  const std::optional<Diagnosis::Fault>& verdict = diagnosis.verdict();
  const std::string advice =
      verdict ? verdict->advice
              : fmt::format("train with --set train.device=cuda{}", device > 0 ? fmt::format(":{}", device) : "");
  report.json = {{"usable", !verdict},
                 {"cause", verdict ? Json(verdict->cause) : Json()},
                 {"finding", verdict ? Json(verdict->finding) : Json()},
                 {"advice", advice}};
  TextTable table("<<<");
  for (const Diagnosis::Check& check : diagnosis.checks()) {
    const char* outcome = kOutcomeNames.at(static_cast<size_t>(check.outcome));
    report.json["checks"].push_back({{"name", check.name}, {"status", outcome}, {"detail", check.detail}});
    table.add({outcome, check.name, check.detail});
    if (!verdict && check.outcome == Diagnosis::Outcome::kWarning) log.warn(check.name, "{}", check.detail);
  }
  report.text = fmt::format("{}\n\nverdict: {}\nnext: {}\n", table.str(),
                            verdict ? fmt::format("the GPU cannot be used ({}): {}", verdict->cause, verdict->finding)
                                    : fmt::format("GPU {} works", device),
                            advice);
  if (!verdict) return;
  report.json["error"] = verdict->finding;
  report.exit_code = static_cast<int>(ErrorKind::kGpu);
}

}  // namespace

void diagnose_command(const DiagnoseFlags& flags, Log& log, Report& report) {
  if (flags.explain) return explain_status(*flags.explain, report);
  if (flags.explain_log) return explain_log(*flags.explain_log, report);
  if (flags.probe) return run_probe(*flags.probe, flags.device);
  Diagnosis diagnosis = examine_driver(flags.device, flags.timeout_s);
  try_libraries(diagnosis, flags.device, flags.timeout_s);
  report_diagnosis(diagnosis, flags.device, log, report);
}

}  // namespace rectool
