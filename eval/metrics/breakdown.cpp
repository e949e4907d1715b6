#include "eval/metrics/breakdown.h"

#include <cmath>

#include "core/base/text_table.h"

namespace rectool {

Breakdown::OpenSegment& Breakdown::segment_for(const std::string& value) {
  if (const auto found = segments_.find(value); found != segments_.end()) return found->second;
  if (segments_.size() == kMaxSegments) {
    throw DataError("--by: more than the limit of {}\n  choose a coarser column, or use eval.group_by with gauc",
                    count_of(kMaxSegments, by_file_ ? "file" : "different value"));
  }
  return segments_.emplace(value, OpenSegment{0, Evaluation(config_, Evaluation::Mode::kExact)}).first->second;
}

void Breakdown::add(const Batch& batch, const Outputs& outputs) {
  for (size_t row = 0; row < batch->rows; ++row) {
    OpenSegment& part = segment_for(by_file_ ? batch->record_of(row).source->name : batch->kept[batch->positions[row]]);
    part.evaluation.add_rows(batch, outputs, row, 1);
    ++part.rows;
  }
}

std::vector<Segment> Breakdown::finish(Collective& group) {
  ByteWriter own;
  own.put<uint64_t>(segments_.size());
  for (auto& [value, part] : segments_) own.put_array(value).put(std::exchange(part.rows, 0));
  for (const std::string& bytes : group.gather(own.take())) {
    ByteReader reader(bytes);
    for (auto left = reader.get<uint64_t>(); left > 0; --left) {
      OpenSegment& part = segment_for(std::string(reader.get_text()));
      part.rows += reader.get<uint64_t>();
    }
  }
  std::vector<Segment> segments;
  for (auto& [value, part] : segments_) {
    part.evaluation.gather(group);
    if (group.is_leader()) segments.push_back({value, part.rows, part.evaluation.report()});
  }
  std::ranges::stable_sort(segments, {}, [](const Segment& segment) {
    const double number = parse_number(segment.value).value_or(INFINITY);
    return std::isnan(number) ? double{INFINITY} : number;
  });
  return segments;
}

std::string tabulate(const std::vector<Segment>& segments, const std::string& heading) {
  if (segments.empty()) return "";
  Names headings{printable(heading), "rows"};
  for (const MetricValue& metric : segments.front().metrics) {
    if (!metric.detail) headings.push_back(printable(metric.key()));
  }
  TextTable table("<" + std::string(headings.size() - 1, '>'));
  table.add(headings);
  for (const Segment& segment : segments) {
    Names cells{segment.value.empty() ? "(missing)" : printable(segment.value), with_commas(segment.rows)};
    for (const MetricValue& metric : segment.metrics) {
      if (!metric.detail) cells.push_back(metric.value ? fmt::format("{:.4f}", *metric.value) : "undefined");
    }
    table.add(std::move(cells));
  }
  return table.str();
}

}  // namespace rectool
