#pragma once

#include "cli/output/report.h"
#include "eval/html/page.h"

namespace rectool {

inline Names bench_modes() { return {"local", "async", "geo"}; }

// One run of `bench-w2v`. A node is a process with a worker and, unless the mode is local, a server.
struct BenchRun {
  std::string mode;
  size_t nodes = 1;
  size_t threads = 1;           // of each node
  bool oversubscribed = false;  // the nodes have more threads than there are cores
  double words_per_second = 0;
  double kept_words_per_second = 0;
  double cpu_seconds_per_word = 0;
  double bytes_per_word = 0;
  std::optional<double> accuracy;
};

// The report's exit code says whether a signal has cut them short.
void report_bench(const std::vector<BenchRun>& runs, size_t cores, Report& report, Page& page);

}  // namespace rectool
