#include "cli/output/commented_config.h"

#include "cli/output/own_file.h"
#include "cli/output/profile_report.h"
#include "core/config/yaml.h"

namespace rectool {

void write_commented_config(const Path& path, const DataProfile& profile, const Job& job, const Log& log) {
  constexpr std::string_view kWrittenBy = "# Written by `rectool check-data`.";
  Node config = job.resolved;
  for (const SparseSlot& slot : profile.schema().sparse) {
    const std::optional<uint64_t> largest = profile.largest_id(slot);
    const bool owns_table = profile.schema().tables[slot.table] == slot.name;
    if (owns_table && largest && *largest >= *slot.size && *largest < UINT64_MAX)
      config.child("data").child("sparse").child(slot.name).set("size", *largest + 1);
  }

  std::string text = fmt::format("{} Train with: rectool train -c FILE\n# The comments describe {}.\n", kWrittenBy,
                                 count_of(profile.rows, "row"));
  for (const Warning& warning : log.warnings()) {
    for_each_piece("Warning: " + warning.message, "\n",
                   [&](std::string_view line) { text += fmt::format("# {}\n", line); });
  }
  // Below each of these keys comes a line for each column of that role, in order.
  const std::map<std::string_view, Role> lists{
      {"  label:", Role::kLabel}, {"  sparse:", Role::kSparse}, {"  dense:", Role::kDense}};
  const std::map<std::string_view, const char*> sections{
      {"model:", "see docs/models.md; for another type's defaults, --set 'model={type: lr}'"},
      {"train:", "see docs/config.md and docs/training.md"},
      {"eval:", "see docs/metrics.md"},
      {"cluster:", "a local run ignores this"}};
  auto column = profile.columns.end();
  for_each_piece(trim(to_yaml(config)), "\n", [&](std::string_view line) {
    std::string comment = sections.contains(line) ? sections.at(line) : "";
    if (lists.contains(line)) {
      column = std::ranges::find(profile.columns, lists.at(line),
                                 [](const ColumnProfile& each) { return each.column.role; });
    } else if (!line.starts_with("    ")) {
      column = profile.columns.end();
    } else if (column != profile.columns.end() && line.ends_with('}')) {
      comment = describe_values(*column++, profile);
    }
    if (!line.empty()) text += fmt::format("{}{}{}\n", line, comment.empty() ? "" : "  # ", comment);
  });
  write_own_config("--write-config", path, kWrittenBy, text);
}

}  // namespace rectool
