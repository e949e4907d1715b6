#pragma once

#include "cli/output/report.h"
#include "core/diagnosis/diagnosis.h"
#include "core/diagnosis/log_scan.h"

namespace rectool {

void report_statuses(const std::vector<Status>& statuses, Report& report);
void report_logged_failures(const std::vector<LoggedFailure>& failures, const Path& path, Report& report);
void report_diagnosis(const Diagnosis& diagnosis, size_t device, Log& log, Report& report);

}  // namespace rectool
