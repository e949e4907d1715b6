#include "core/data/columns.h"

#include <bit>
#include <set>

#include "core/base/error.h"

namespace rectool {

Columns::Columns(const Schema& schema, bool labelled, const Names& kept)
    : by_name_(
          std::bit_ceil(8 * (schema.labels.size() + 2 * schema.sparse.size() + schema.dense.size() + kept.size() + 3))),
      shift_(std::countl_zero(by_name_.size() - 1)) {
  const auto assign = [&](const std::string& name, Role role, size_t index) {
    Column& column = add(name);
    column.role = role;
    column.index = index;
  };
  const auto add_all = [&](Role role, const Names& names) {
    for (size_t i = 0; i < names.size(); ++i) assign(names[i], role, i);
  };
  if (labelled) {
    add_all(Role::kLabel, names_of(schema.labels));
    if (schema.weight) add(*schema.weight).role = Role::kWeight;
    if (schema.group) add(*schema.group).groups = true;
  }
  if (schema.time && (labelled || schema.builds_histories())) add(*schema.time).role = Role::kTime;
  for (size_t slot = 0; slot < schema.sparse.size(); ++slot) {
    const SparseSlot& options = schema.sparse[slot];
    if (!options.history_of) assign(options.name, Role::kSparse, slot);
    if (options.weight_column) assign(*options.weight_column, Role::kKeyWeights, slot);
  }
  add_all(Role::kDense, names_of(schema.dense));
  for (const std::string& name : kept) {
    Column& column = add(name);
    if (column.kept) throw ConfigError("--keep: {} is given twice", quote(name));
    column.kept = kept_++;
  }
}

Column& Columns::add(const std::string& name) {
  Entry& entry = by_name_[place_of(name)];
  if (entry.column != kNoColumn) return columns_[entry.column];
  entry = {signature_of(name), static_cast<uint32_t>(columns_.size())};
  return columns_.emplace_back(Column{.name = name});
}

void Columns::require_in(const Source& source) const {
  const Names* header = source.parser->columns();
  if (header == nullptr) return;
  const std::set<std::string_view> present(header->begin(), header->end());
  for (const Column& column : columns_) {
    if (present.contains(column.name)) continue;
    throw DataError("{}: no column for {}{}", source.place(source.header_line), describe(column),
                    advice_on_absent(column, *header, source.format != Format::kParquet));
  }
}

std::string describe(const Column& column) {
  switch (column.role) {
    case Role::kLabel: return "label " + quote(column.name);
    case Role::kWeight: return "weight " + quote(column.name);
    case Role::kTime: return "time " + quote(column.name);
    case Role::kKeyWeights:
    case Role::kNone: return quote(column.name);
    default: return "slot " + quote(column.name);
  }
}

std::string advice_on_absent(const Column& column, const Names& found, bool header) {
  std::string advice = suggestion(column.name, found) + "\n  the data has " + list_names(found);
  if (column.name.find(',') != std::string::npos) advice += "\n  separate several names with spaces";
  if (header && found.size() == 1)
    return advice + "\n  if that is several columns, set data.delimiter; if a title, data.skip_lines";
  if (std::ranges::any_of(found, [](const std::string& name) { return parse_number(name).has_value(); }) && header)
    advice += "\n  if the file has no header, set data.columns";
  if (column.role == Role::kLabel) {
    advice +=
        "\n  name the label with --label or data.label; or, to recommend items from a log that has no label, name its "
        "columns with --user and --item";
  }
  return advice;
}

}  // namespace rectool
