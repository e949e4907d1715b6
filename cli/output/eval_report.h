#pragma once

#include "cli/job/evaluate.h"
#include "cli/job/vectors.h"
#include "cli/output/report.h"

namespace rectool {

void report_evaluation(const ModelEvaluation& result, Report& report);
void report_vectors(const VectorResult& result, Report& report);

}  // namespace rectool
