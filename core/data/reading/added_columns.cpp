#include "core/data/reading/added_columns.h"

#include <set>

#include "core/data/files/partitions.h"

namespace rectool {
namespace {

// Gives the text of the part, or else the time as it is, for its slot to refuse. A number that is no date is missing.
std::string_view time_part_text(std::string_view time, TimePart part, const SpellingRules& spelling, Fields& fields) {
  if (spelling.is_missing_number(time)) return "";
  if (const std::optional<double> seconds = parse_instant(time))
    return fields.keep(std::to_string(part_of_time(*seconds, part)));
  return parse_number(time) ? "" : time;
}

class AddingParser final : public Parser {
 public:
  AddingParser(std::unique_ptr<const Parser> inner, std::vector<Partition> partitions,
               std::shared_ptr<const AddedColumns> added)
      : inner_(std::move(inner)), partitions_(std::move(partitions)), added_(std::move(added)) {
    if (added_) joined_ = &added_->joined();
    if (inner_->columns() != nullptr) list_columns();
  }

  void split(const Record& record, Fields& fields) const override {
    inner_->split(record, fields);
    if (!fields.malformed.empty()) return;
    const size_t own = fields.items.size();
    const auto add = [&](std::string_view name, std::string_view text, Field::Form form) {
      if (!has_own(name, std::span(fields.items).first(own))) fields.add(name, text, form);
    };
    for (const Partition& partition : partitions_) add(partition.name, partition.value, Field::Form::kAdded);
    if (!added_) return;

    for (size_t join = 0; join < joined_->size(); ++join) {
      const AddedColumns::Joined& side = (*joined_)[join];
      const Field* key = fields.find(side.column);
      const auto cells = side.table.find(key != nullptr ? key->text : "");
      if (!cells) fields.unmatched |= uint32_t{1} << join;
      for (const SideTable::Cell& cell : cells.value_or(std::span<const SideTable::Cell>()))
        add(side.names[cell.column], side.table.text_of(cell), cell.form);
    }
    for (const auto& [name, feature] : added_->computed()) {
      if (const Field* time = fields.find(feature.column))
        add(name, time_part_text(time->text, feature.part, added_->spelling(), fields), Field::Form::kAdded);
    }
  }
  std::string text_of(const Record& record) const override { return inner_->text_of(record); }
  const Names* columns() const override { return inner_->columns() != nullptr ? &columns_ : nullptr; }
  Names shadowed() const override {
    Names names;
    if (!added_) return names;
    for (const AddedColumns::Joined& side : *joined_) {
      std::ranges::copy_if(side.names, std::back_inserter(names),
                           [&](const std::string& name) { return shadowed_.contains(name); });
    }
    return names;
  }
  bool repeats_names() const override { return inner_->repeats_names(); }

 private:
  bool has_own(std::string_view name, std::span<const Field> own) const {
    if (inner_->columns() != nullptr) return shadowed_.contains(name);
    return std::ranges::find(own, name, &Field::name) != own.end();
  }

  void list_columns() {
    columns_ = *inner_->columns();
    const std::set<std::string_view> own(inner_->columns()->begin(), inner_->columns()->end());
    const auto add = [&](const std::string& name) {
      if (own.contains(name)) {
        shadowed_.insert(name);
      } else {
        columns_.push_back(name);
      }
    };
    const auto has = [&](const std::string& name) { return std::ranges::count(columns_, name) > 0; };
    for (const Partition& partition : partitions_) add(partition.name);
    if (!added_) return;
    for (const AddedColumns::Joined& side : *joined_) {
      if (has(side.column)) std::ranges::for_each(side.names, add);
    }
    for (const AddedColumns::Computed& computed : added_->computed()) {
      if (has(computed.feature.column)) add(computed.name);
    }
  }

  std::unique_ptr<const Parser> inner_;
  std::vector<Partition> partitions_;
  std::shared_ptr<const AddedColumns> added_;
  const std::deque<AddedColumns::Joined>* joined_ = nullptr;
  Names columns_;
  std::set<std::string, std::less<>> shadowed_;
};

}  // namespace

AddedColumns::AddedColumns(std::vector<Join> joins, const Schema& schema)
    : joins_(std::move(joins)), spelling_(schema.spelling) {
  for (const SparseSlot& slot : schema.sparse) {
    if (slot.time_feature) computed_.push_back({slot.name, *slot.time_feature});
  }
}

// Customers and products may both have a country. The later file's is then called after its join column.
const std::deque<AddedColumns::Joined>& AddedColumns::joined() const {
  const std::lock_guard lock(mutex_);
  while (joined_.size() < joins_.size()) {
    const Join& join = joins_[joined_.size()];
    std::set<std::string> taken;
    for (const Joined& earlier : joined_) taken.insert(earlier.names.begin(), earlier.names.end());
    Joined& side = joined_.emplace_back(Joined{join.column, SideTable(join, spelling_)});
    for (const std::string& name : side.table.columns())
      side.names.push_back(taken.contains(name) ? join.column + "_" + name : name);
  }
  return joined_;
}

Names AddedColumns::inputs() const {
  Names names;
  for (const Join& join : joins_) names.push_back(join.column);
  for (const Computed& computed : computed_) names.push_back(computed.feature.column);
  return names;
}

std::unique_ptr<const Parser> with_added_columns(std::unique_ptr<const Parser> parser, const Path& file,
                                                 const ReadOptions& options) {
  std::vector<Partition> partitions = partitions_of(file);
  if (partitions.empty() && !options.added) return parser;
  return std::make_unique<AddingParser>(std::move(parser), std::move(partitions), options.added);
}

}  // namespace rectool
