#include "core/checkpoint/journal.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "core/base/atomic_file.h"

namespace rectool {

void Journal::append(const Json& line) const { File::append_to(path_).write(to_text(line, -1)); }

void Journal::for_each(const std::function<void(Json)>& take) const {
  if (!std::filesystem::is_regular_file(path_)) return;  // reading a pipe would wait forever
  std::ifstream file(path_);
  for (std::string text; std::getline(file, text);) {
    Json line;
    try {
      line = parse_json(text);
    } catch (const std::exception&) {
      continue;
    }
    if (line.contains("step") && line["step"].is_number_unsigned()) take(std::move(line));
  }
}

void Journal::rewind(uint64_t step) const {
  std::string kept;
  for_each([&](const Json& line) {
    if (line["step"] <= step) kept += to_text(line, -1);
  });
  write_file(path_, kept);
}

}  // namespace rectool
