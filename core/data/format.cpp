#include "core/data/format.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/data/delimited_parser.h"

namespace rectool {
namespace {

constexpr size_t kLinesExamined = 5;

// Words such as "shop:7" outnumber the others. A header, or one broken line, does not hide the format.
bool looks_like_slots(std::string_view line) {
  int balance = 0;
  for_each_piece(line, " ", [&](std::string_view word) {
    const size_t colon = word.find(':');
    const bool named = colon != std::string_view::npos && colon < word.find_first_of(",;\t");
    if (!word.empty()) balance += named ? 1 : -1;
  });
  return balance > 0;
}

bool looks_like_criteo(std::string_view line) {
  std::vector<std::string_view> cells;
  for_each_piece(line, "\t", [&](std::string_view cell) { cells.push_back(cell); });
  return (cells.size() == kCriteoFeatures || cells.size() == kCriteoFeatures + 1) &&
         std::all_of(cells.begin(), cells.begin() + kCriteoDense,
                     [](std::string_view cell) { return cell.empty() || parse_number(cell); });
}

std::string data_extension(const Path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".gz" || extension == ".zst" ? data_extension(path.stem()) : extension;
}

}  // namespace

Format detect_format(const Path& path, std::string_view start, const TextOptions& options) {
  if (options.format != Format::kAuto) return options.format;
  const std::string extension = data_extension(path);
  if (options.delimiter || extension == ".csv") return Format::kCsv;

  std::vector<std::string_view> lines;
  for_each_piece(start, "\n", [&](std::string_view line) {
    if (!trim(line).empty() && lines.size() < kLinesExamined) lines.push_back(line);
  });
  if (lines.empty()) return Format::kSlot;
  if (looks_like_criteo(lines.front())) return Format::kCriteo;
  if (extension == ".tsv") return Format::kTsv;
  if (looks_like_slots(lines.front())) return Format::kSlot;
  if (lines.front().find('\t') != std::string_view::npos) return Format::kTsv;
  if (lines.front().find(',') != std::string_view::npos) return Format::kCsv;
  if (std::ranges::any_of(lines, looks_like_slots)) return Format::kSlot;
  throw DataError("{}:1: cannot tell the format from {}\n  set data.format to csv, tsv, criteo or slot", shown(path),
                  quote(lines.front()));
}

}  // namespace rectool
