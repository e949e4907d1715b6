#include "core/data/text/header_detector.h"

#include <algorithm>
#include <set>

#include "core/data/text/delimited_parser.h"

namespace rectool {

HeaderDetector::HeaderDetector(const Names& columns, Dialect dialect) : dialect_(std::move(dialect)) {
  for (const std::string& name : columns) {
    columns_.push_back(lower_case(name));
    // A row may well have numbers, and empty fields, that are also names.
    if (!name.empty() && !parse_number(name)) sorted_.push_back(columns_.back());
  }
  std::ranges::sort(sorted_);
  if (sorted_.size() < 2) return;
  for (const std::string& name : columns) {
    const auto first = static_cast<unsigned char>(name.empty() ? dialect_.delimiter.front() : name.front());
    initials_.set(std::tolower(first)).set(std::toupper(first));
  }
  initials_.set('"').set(' ');
}

// A header is a line that starts with a column's name and consists mostly of different ones.
HeaderDetector::Finding HeaderDetector::compare(std::string_view record) const {
  std::string_view first = trim(record.substr(0, record.find(dialect_.delimiter)));
  if (first.size() >= 2 && first.front() == '"') first = first.substr(1, first.size() - 2);
  if (!first.empty() && !std::ranges::binary_search(sorted_, lower_case(first))) return Finding::kRow;

  Fields cells;
  split_cells(record, dialect_, cells);
  Names names;
  std::set<std::string> known;
  for (const Field& cell : cells.items) {
    if (std::ranges::binary_search(sorted_, names.emplace_back(lower_case(cell.text)))) known.insert(names.back());
  }
  if (names == columns_) return Finding::kSameHeader;
  return known.size() > 1 && 2 * known.size() > names.size() ? Finding::kOtherHeader : Finding::kRow;
}

}  // namespace rectool
