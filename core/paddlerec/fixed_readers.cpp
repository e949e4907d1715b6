#include "core/paddlerec/fixed_readers.h"

#include "core/data/files/listing.h"
#include "core/data/infer/column_sample.h"
#include "core/paddlerec/slots.h"

namespace rectool {
namespace {

// Paddle cuts no history. The stock data's longest has about 430 entries.
constexpr size_t kKeptEntries = 1000;

void add_ids(PaddleRecFile& file, const std::string& slot, std::string_view count, Node& data) {
  data.child("sparse").set(slot, Node::map({{"size", file.require(fmt::format("hyper_parameters.{}", count))}}));
}

// Each history shares the table of its target, and all are aligned with the first.
void add_histories(const Names& histories, const Names& targets, const std::string& separator, Node& data) {
  for (size_t i = 0; i < histories.size(); ++i) {
    Node& slot = data.child("sparse").set(histories[i], Node::map({{"table", targets[i]}, {"sequence", kKeptEntries}}));
    if (!separator.empty()) slot.set("separator", separator);
    if (i > 0) slot.set("aligned_with", histories.front());
  }
}

void set_csv(const std::string& delimiter, const Names& columns, Node& data) {
  data.set("format", "csv");
  data.set("delimiter", delimiter);
  data.set("columns", columns);
  data.set("label", "label");
}

}  // namespace

void translate_logistic_regression_data(PaddleRecFile& file, Node& data) {
  data.set("format", "slot");
  data.set("label", "label");
  const uint64_t largest_id = file.count("hyper_parameters.sparse_feature_number");
  data.child("sparse").set("feat_idx", Node::map({{"size", largest_id + 1}, {"weights", "feat_value"}}));
}

// A line has the label, each field's id, and then each field's value.
void translate_autoint_data(PaddleRecFile& file, Node& data) {
  constexpr std::string_view kFieldsKey = "hyper_parameters.num_field";
  constexpr uint64_t kMaxFields = 1000;
  if (file.count(kFieldsKey) > kMaxFields) file.refuse(kFieldsKey, "expected up to {}", kMaxFields);
  Names ids;
  for (uint64_t field = 1; field <= file.count(kFieldsKey); ++field) ids.push_back(fmt::format("id{}", field));
  set_shared_table(ids, file.require("hyper_parameters.feature_number"), data);
  Names columns{"label"};
  columns.insert(columns.end(), ids.begin(), ids.end());
  for (size_t field = 0; field < ids.size(); ++field)
    data.child("sparse").child(ids[field]).set("weights", columns.emplace_back(fmt::format("value{}", field + 1)));
  set_csv(" ", columns, data);
}

// Of the stock reader's fields, those are used that the data has.
void translate_esmm_data(PaddleRecFile& file, Node& data) {
  Names fields{"101", "109_14", "110_14", "127_14", "150_14", "121", "122", "124", "125", "126", "127", "128",
               "129", "205",    "206",    "207",    "210",    "216", "508", "509", "702", "853", "301"};
  const DataFiles files = list_data_files(patterns_in(data));
  const DataSample sample =
      sample_columns(take_spread_sample(files, {.format = Format::kAliCcp}, Columns({}, false, {})), {});
  std::erase_if(fields, [&](const std::string& field) { return !find_named(sample.columns, field); });
  if (fields.empty())
    throw DataError("{}: expected lines of sample_id,click,conversion,field:id,...", shown(files.front()));
  data.set("format", "ali_ccp");
  data.set("label", Names{"click", "conversion"});
  data.set("ignore", "sample_id");
  set_shared_table(fields, file.require("hyper_parameters.sparse_feature_number"), data);
}

void translate_din_data(PaddleRecFile& file, Node& data) {
  set_csv(";", {"items", "categories", "item", "category", "label"}, data);
  add_ids(file, "item", "item_count", data);
  add_ids(file, "category", "cat_count", data);
  add_histories({"items", "categories"}, {"item", "category"}, " ", data);
}

void translate_bst_data(PaddleRecFile& file, Node& data) {
  data.set("format", "slot");
  data.set("label", "label");
  add_ids(file, "userid", "user_count", data);
  add_ids(file, "target", "item_count", data);
  add_ids(file, "target_cate", "cat_count", data);
  add_ids(file, "target_position", "position_count", data);
  add_histories({"history", "cate", "position"}, {"target", "target_cate", "target_position"}, "", data);
}

void translate_ncf_data(PaddleRecFile& file, Node& data) {
  set_csv(",", {"user", "item", "label"}, data);
  add_ids(file, "user", "num_users", data);
  add_ids(file, "item", "num_items", data);
}

}  // namespace rectool
