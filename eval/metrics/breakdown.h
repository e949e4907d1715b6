#pragma once

#include <map>

#include "eval/metrics/evaluation.h"

namespace rectool {

// The metrics of the rows that share a file, or a column's value.
struct Segment {
  std::string value;
  uint64_t rows = 0;
  MetricValues metrics;
};

class Breakdown {
 public:
  static constexpr size_t kMaxSegments = 1000;

  // Unless `by_file`, the batches must keep one column. The config must outlive it.
  Breakdown(const EvalConfig& config, bool by_file) : config_(config), by_file_(by_file) {}

  void add(const Batch& batch, const Outputs& outputs);
  // All workers call it together, and rank 0 gets the segments: numbers first and in their order, then text.
  std::vector<Segment> finish(Collective& group);

 private:
  struct OpenSegment {
    uint64_t rows;
    Evaluation evaluation;
  };

  OpenSegment& segment_for(const std::string& value);

  const EvalConfig& config_;
  bool by_file_;
  std::map<std::string, OpenSegment> segments_;
};

// A line for each.
std::string tabulate(const std::vector<Segment>& segments, const std::string& heading);

}  // namespace rectool
