#include "cli/output/diagnosis_report.h"

#include "core/base/error.h"
#include "core/base/text_table.h"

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

}  // namespace

void report_statuses(const std::vector<Status>& statuses, Report& report) {
  for (const Status& status : statuses) {
    report.json["statuses"].push_back(status_json(status));
    report.text += describe(status) + "\n";
  }
}

void report_logged_failures(const std::vector<LoggedFailure>& failures, const Path& path, Report& report) {
  report.json["statuses"] = Json::array();
  for (const LoggedFailure& failure : failures) {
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

}  // namespace rectool
