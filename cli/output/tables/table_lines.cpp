#include "cli/output/tables/table_lines.h"

#include <nlohmann/json.hpp>

#include "core/base/compressor.h"
#include "core/base/error.h"
#include "core/base/json.h"
#include "core/data/text/format.h"

namespace rectool {

TableForm table_form_of(const std::optional<std::string>& output) {
  const std::string extension = data_extension(output.value_or(""));
  if (extension != ".parquet") return extension == ".jsonl" ? TableForm::kJsonLines : TableForm::kCsv;
  if (without_compression(*output) != *output)
    throw ConfigError("--output: Parquet compresses itself, so end the name in .parquet");
  return TableForm::kParquet;
}

TableLines::TableLines(TableForm form, const Names& columns) : is_json_(form == TableForm::kJsonLines) {
  for (const std::string& name : columns) {
    const char* before = !openings_.empty() ? "," : is_json_ ? "{" : "";
    openings_.push_back(is_json_ ? before + text_value(name) + ":" : before);
    if (!is_json_) header_ += before + text_value(name);
  }
  if (!is_json_) header_ += '\n';
}

std::string TableLines::text_value(const std::string& text) {
  if (!is_json_) return cells_.cell(text);
  if (!is_utf8(text)) throw DataError("{} is not UTF-8, so JSON cannot hold it\n  write CSV", quote(text));
  return Json(text).dump();
}

}  // namespace rectool
