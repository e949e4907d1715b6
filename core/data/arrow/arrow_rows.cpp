#include "core/data/arrow/arrow_rows.h"

#include <set>
#include "core/base/error.h"
#include "core/data/record.h"
#include "core/data/text/json_parser.h"
#include "core/data/text/text_reader.h"

namespace rectool {
namespace {

class ArrowParser final : public Parser {
 public:
  ArrowParser(std::shared_ptr<const ArrowLayout> layout, std::shared_ptr<const ArrowRows> rows)
      : layout_(std::move(layout)), rows_(std::move(rows)) {}

  void split(const Record& record, Fields& fields) const override {
    if (!record.text.empty()) return json_->split(record, fields);
    size_t bytes = 0;
    std::string scratch;
    const auto add = [&](const std::string& name, const std::optional<ArrowValue>& value, Field::Form form) {
      const std::string_view text = value ? value->text(scratch) : "";
      bytes += text.size();
      if (bytes > kMaxRecordBytes)
        fields.malformed = "the row is longer than the limit of " + format_bytes(kMaxRecordBytes);
      return fields.malformed.empty() &&
             fields.add(name, text.data() == scratch.data() ? fields.keep(text) : text, form);
    };
    for (const ArrowColumn& column : layout_->columns) {
      const std::optional<ArrowValue> value = rows_->value(column, record.line - rows_->first_number());
      const bool is_list = column.type.kind == ArrowType::Kind::kList;
      const int64_t items = is_list && value ? value->item_count() : 0;
      if (items == 0 && !add(column.name, is_list ? std::nullopt : value, Field::Form::kCell)) return;
      for (int64_t item = 0; item < items; ++item) {
        if (!add(column.name, value->item(item), Field::Form::kItem)) return;
      }
    }
  }

  std::string text_of(const Record& record) const override {
    if (!record.text.empty() || !rows_) return std::string(record.text);
    Fields fields;
    split(record, fields);
    if (!fields.malformed.empty()) throw DataError("{}: {}", record.place(), fields.malformed);
    return as_json_record(fields);
  }
  const Names* columns() const override { return &layout_->names; }
  bool repeats_names() const override { return false; }

 private:
  std::shared_ptr<const ArrowLayout> layout_;
  std::shared_ptr<const ArrowRows> rows_;
  std::unique_ptr<Parser> json_ = make_json_parser();
};

}  // namespace

ArrowLayout choose_arrow_columns(const std::vector<ArrowColumn>& columns, ReadOptions& options,
                                 const std::string& place) {
  ArrowLayout layout{.names = names_of(columns)};
  options.expected.adopt(layout.names);
  const Names wanted_names = options.wanted.value_or(layout.names);
  const std::set<std::string_view> wanted(wanted_names.begin(), wanted_names.end());
  std::set<std::string_view> seen;
  for (size_t i = 0; i < columns.size(); ++i) {
    const std::string& name = layout.names[i];
    if (!wanted.contains(name)) continue;
    if (!seen.insert(name).second) throw DataError("{}: two columns are called {}", place, quote(name));
    if (columns[i].unsupported.empty()) {
      layout.columns.emplace_back(columns[i]).name = name;
    } else if (options.wanted) {
      throw DataError(
          "{}: column {} has the type {}, which rectool does not read\n  leave it out with --ignore, or write it as "
          "plain values or a list of them",
          place, quote(name), columns[i].unsupported);
    }
  }
  return layout;
}

std::unique_ptr<Parser> make_arrow_parser(std::shared_ptr<const ArrowLayout> layout,
                                          std::shared_ptr<const ArrowRows> rows) {
  return std::make_unique<ArrowParser>(std::move(layout), std::move(rows));
}

}  // namespace rectool
