#include "core/data/infer/inference.h"

#include "core/base/text_table.h"
#include "core/data/infer/column_sample.h"
#include "core/data/text/token_parsers.h"

namespace rectool {

void infer_columns(const DataConfig& config, Node& data, Log& log) {
  const Columns declared(config.schema, true, {});
  const DataSample sample = sample_columns(config.train, config.reading, declared);
  const Names found = names_of(sample.columns);
  for (const std::string& name : config.ignore) {
    if (find_named(sample.columns, name)) continue;
    // A misspelt name would let the column in, and columns are often ignored because they give the label away.
    const std::string message = fmt::format("data.ignore: the data has no {}{}", quote(name), suggestion(name, found));
    if (sample.has_header) throw ConfigError("{}\n  it has {}", message, list_names(found));
    log.warn("ignored_name_absent", "{}", message);
  }

  for (const ColumnSample& column : sample.columns) {
    // Being the group of a metric is no role, and must not change the model.
    const Column* known = declared.find(column.name);
    if ((known != nullptr && known->role != Role::kNone) || std::ranges::count(config.ignore, column.name) > 0)
      continue;
    if (sample.format == Format::kLibsvm || sample.format == Format::kLibffm) {
      if (column.name != kLibsvmQuery && column.name != "label")
        data.child("sparse").set(column.name, Node::map({{"weighted", true}}));
      continue;
    }
    if (sample.format == Format::kCriteo ? column.name.starts_with('I') : column.fractions > 0 && column.words == 0) {
      data.child("dense").set(column.name, Node::map({{"dim", column.usual_width()}, {"transform", "log1p"}}));
      continue;
    }
    data.child("sparse").set(column.name, Node::map());
    if (column.fractions + column.decimal_words > column.words - column.decimal_words) {
      log.warn("mixed_column",
               "{} is read as ids, not as a number, because of {}; if it is a number, write it plainly, or set "
               "data.decimal to \",\"",
               quote(column.name), column.first_word);
    }
  }
  data.set("infer", false);
}

std::string describe(const Schema& schema) {
  Names dense;
  for (const DenseSlot& slot : schema.dense) {
    dense.push_back(slot.name + (slot.dim > 1 ? fmt::format("[{}]", slot.dim) : "") + (slot.log1p ? " (log1p)" : ""));
  }
  constexpr size_t kShown = 100;
  TextTable table("<<");
  table.add({"label", list_names(names_of(schema.labels))});
  if (schema.weight) table.add({"weight", printable(*schema.weight)});
  if (!schema.sparse.empty()) table.add({"sparse", list_names(names_of(schema.sparse), kShown)});
  if (!dense.empty()) table.add({"dense", list_names(dense, kShown)});
  return table.str();
}

}  // namespace rectool
