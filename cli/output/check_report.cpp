#include "cli/output/check_report.h"

#include <set>

#include "cli/output/profile_report.h"

namespace rectool {

std::string describe(const DataErrorReport& error) {
  return error.place.empty() ? error.message : error.place + ": " + error.message;
}

void report_check(const DataCheck& check, const Job& job, bool ok, const Log& log, Report& report, Page& page) {
  const DataProfile& profile = check.profile;
  if (check.shifts) {
    Json& shifts = report.json["shifts"] = Json::array();
    for (const Shift& shift : *check.shifts)
      shifts.push_back(
          {{"code", shift.code}, {"column", shift.column}, {"files", shift.files}, {"message", shift.message}});
  }
  report.json.update({{"ok", ok}, {"rows", profile.rows}, {"bad_rows", profile.bad_rows}, {"errors", Json::array()}});
  for (const ColumnChoice& choice : job.inferred) {
    report.json["inferred"][choice.name] = {
        {"kind", name_of(choice.kind)}, {"reason", choice.reason}, {"change_with", choice.alternative()}};
  }
  for (size_t join = 0; join < profile.unmatched.size(); ++join)
    report.json["unmatched"][job.data.schema.joins[join]] = profile.unmatched[join];
  std::string errors;
  std::set<std::string> advised;  // slots
  for (const DataErrorReport& error : profile.errors) {
    report.json["errors"].push_back({{"file", error.file},
                                     {"line", error.line == 0 ? Json() : Json(error.line)},
                                     {"slot", error.slot.empty() ? Json() : Json(error.slot)},
                                     {"message", error.message}});
    errors += describe(error) + "\n";
    // What a sparse slot needs is in the table.
    if (!error.advice.empty() && !find_named(job.data.schema.sparse, error.slot) && advised.insert(error.slot).second)
      errors += "  " + error.advice + "\n";
  }
  if (profile.error_count > profile.errors.size()) {
    errors += fmt::format("and {} more\n", with_commas(profile.error_count - profile.errors.size()));
  }
  page.set_verdict({.headline = "Fit to train on",
                    .detail = profile.bad_rows > 0 ? "Training will skip the bad rows." : "Every row is valid."});
  page.add_figures(
      std::array<KeyFigure, 2>{{{"rows", with_commas(profile.rows)}, {"bad rows", with_commas(profile.bad_rows)}}});
  if (!errors.empty()) {
    page.start_section("Errors");
    page.add_code(errors);
  }
  report_profile(profile, job, report, page);
  report.text += errors;
  report.text += fmt::format("{}: {}, {} bad, {}\n", ok ? "ok" : "not ok", count_of(profile.rows, "row"),
                             with_commas(profile.bad_rows), count_of(log.warnings().size(), "warning"));
}

}  // namespace rectool
