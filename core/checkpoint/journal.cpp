#include "core/checkpoint/journal.h"

#include <fstream>
#include <nlohmann/json.hpp>

namespace rectool {

void Journal::append(const Json& line) const { File::append_to(path_).write(to_text(line, -1)); }

std::vector<Json> Journal::read() const {
  std::vector<Json> lines;
  if (!std::filesystem::is_regular_file(path_)) return lines;  // reading a pipe would wait forever
  std::ifstream file(path_);
  for (std::string text; std::getline(file, text);) {
    Json line = Json::parse(text, nullptr, false);
    if (line.contains("step") && line["step"].is_number_unsigned()) lines.push_back(std::move(line));
  }
  return lines;
}

void Journal::rewind(uint64_t step) const {
  std::string kept;
  for (const Json& line : read()) {
    if (line["step"] <= step) kept += to_text(line, -1);
  }
  write_file(path_, kept);
}

}  // namespace rectool
