#include "core/paddlerec/slots.h"

#include <array>
#include <fstream>

#include "core/config/section.h"
#include "core/data/files/listing.h"
#include "core/data/infer/column_sample.h"
#include "core/data/infer/list_detection.h"
#include "core/data/reading/record_reader.h"
#include "core/data/text/delimited_parser.h"

namespace rectool {
namespace {

constexpr std::string_view kSlotsKey = "hyper_parameters.sparse_inputs_slots";
constexpr std::string_view kSizeKey = "hyper_parameters.sparse_feature_number";
constexpr std::string_view kDenseKey = "hyper_parameters.dense_input_dim";
constexpr uint64_t kMaxSlots = 10'000;
constexpr uint64_t kRowsCheckedFirst = 10'000;
constexpr std::array<std::string_view, 11> kStockReaders{
    "criteo_reader",    "reader",      "queuedataset_reader", "benchmark_reader", "census_reader",   "word2vec_reader",
    "criteo_lr_reader", "esmm_reader", "dinReader",           "amazon_reader",    "movielens_reader"};
constexpr std::array<std::string_view, 5> kRowIdNames{"uid", "ins_id", "log_id", "logid", "sample_id"};

bool is_stock(const Path& reader) { return std::ranges::count(kStockReaders, reader.stem().string()) > 0; }

// That is `python READER.py`, with no argument but a config.
bool is_stock_command(std::string_view command) {
  std::vector<Path> words;
  for_each_piece(command, " ", [&](std::string_view word) {
    if (!word.empty()) words.emplace_back(word);
  });
  if (words.size() == 3 && words.back().extension() == ".yaml") words.pop_back();
  return words.size() == 2 && words[0].filename().string().starts_with("python") && words[1].extension() == ".py" &&
         is_stock(words[1]);
}

void warn_of_own_reader(PaddleRecFile& file, Log& log) {
  const std::string reader = file.text("runner.train_reader_path", "reader");
  if (!is_stock(reader))
    log.warn("reader_not_run", "the reader {} is not run: the files are read as the stock reader reads them",
             quote(reader));
}

// The names in a list, a map or a single value.
Names names_in(const Node* node) {
  if (node == nullptr) return {};
  if (node->kind == Node::Kind::kScalar) return {node->text};
  Names names;
  for (const Node& item : node->items) names.push_back(node->kind == Node::Kind::kMap ? item.key : item.text);
  return names;
}

Node dense_slot(size_t dim, bool logarithms) {
  return Node::map({{"dim", dim}, {"transform", logarithms ? "log1p" : "none"}});
}

bool is_word(std::string_view text) { return !parse_number(text); }
bool is_number_but_no_id(std::string_view text) { return parse_number(text) && !parse_canonical(text); }

size_t count_values(const ColumnSample& column, bool (*test)(std::string_view)) {
  return std::ranges::count_if(column.values, test, &ColumnSample::Value::text);
}

// Sorts the names in slot text into label, dense, sparse and stray, until they agree with the file's counts.
class SlotSorter {
 public:
  SlotSorter(PaddleRecFile& file, const Node& typed, DataSample sample)
      : file_(file), typed_(typed), left_(std::move(sample.columns)) {}

  std::string take_label() {
    Names labels = names_in(typed_.find_dotted("data.label"));
    labels.insert(labels.end(), {"click", "label"});
    for (const std::string& label : labels) {
      if (!take([&](const ColumnSample& column) { return column.name == label; }).empty()) return label;
    }
    throw DataError("the data has no slot 'click' or 'label', only {}\n  name the label with --label",
                    list_names(names_of(left_)));
  }

  // Paddle passes over what its reader does not list, and a slot of words can only be such.
  Names take_strays() {
    const Names ignored = names_in(typed_.find_dotted("data.ignore"));
    return names_of(take([&](const ColumnSample& column) {
      return std::ranges::count(ignored, column.name) > 0 || 2 * count_values(column, is_word) > column.values.size();
    }));
  }

  std::vector<ColumnSample> take_dense() {
    const Names named = names_in(typed_.find_dotted("data.dense"));
    std::vector<ColumnSample> dense = take([&](const ColumnSample& column) {
      if (!named.empty()) return std::ranges::count(named, column.name) > 0;
      return column.name.starts_with("dense") || column.name.ends_with("value") ||
             20 * count_values(column, is_number_but_no_id) > column.values.size();
    });
    size_t width = 0;
    for (const ColumnSample& column : dense) width += usual_width(column);
    if (width != file_.count(kDenseKey)) {
      file_.refuse(kDenseKey,
                   "is {}, and the data has {}{}\n  make them agree with -o {}={}, or name the dense slots with -o "
                   "data.dense=[NAME]",
                   file_.count(kDenseKey), count_of(width, "dense value"),
                   dense.empty() ? "" : " in " + list_names(names_of(dense)), kDenseKey, width);
    }
    return dense;
  }

  // The rest, less any surplus that the reader's source does not mention, or else that names each row.
  Names take_sparse(Names& strays) {
    const uint64_t expected = std::max<uint64_t>(file_.count(kSlotsKey), 1) - 1;
    const std::set<std::string> mentioned = words_of_reader();
    const auto drop_if_that_settles_it = [&](const auto& is_stray) {
      if (left_.size() <= expected || left_.size() - std::ranges::count_if(left_, is_stray) != expected) return;
      for (const ColumnSample& column : take(is_stray)) strays.push_back(column.name);
    };
    drop_if_that_settles_it([&](const ColumnSample& column) { return !mentioned.contains(column.name); });
    drop_if_that_settles_it(
        [](const ColumnSample& column) { return std::ranges::count(kRowIdNames, column.name) > 0; });
    if (left_.size() != expected) {
      file_.refuse(kSlotsKey, "is {}, and the data has the label and {}: {}\n  make them agree with -o {}={}{}",
                   expected + 1, count_of(left_.size(), "sparse slot"), list_names(names_of(left_), 60), kSlotsKey,
                   left_.size() + 1, left_.size() > expected ? ", or leave some out with --ignore" : "");
    }
    return names_of(left_);
  }

 private:
  template <class Test>
  std::vector<ColumnSample> take(const Test& test) {
    std::vector<ColumnSample> taken;
    std::ranges::copy_if(left_, std::back_inserter(taken), test);
    std::erase_if(left_, test);
    return taken;
  }

  std::set<std::string> words_of_reader() {
    std::ifstream source(file_.directory() / (file_.text("runner.train_reader_path", "reader") + ".py"));
    std::set<std::string> words;
    for (std::string line; std::getline(source, line);) {
      line.erase(std::min(line.find('#'), line.size()));
      std::ranges::replace_if(
          line, [](char c) { return std::string_view("\"',[]()\t\r").find(c) != std::string_view::npos; }, ' ');
      for_each_piece(line, " ", [&](std::string_view word) { words.emplace(word); });
    }
    return words;
  }

  PaddleRecFile& file_;
  const Node& typed_;
  std::vector<ColumnSample> left_;
};

// Training would stop at the first such id. If the first rows have one, the rest are read too, for the size that all
// need.
void require_ids_in_range(PaddleRecFile& file, const std::vector<Path>& patterns, const Names& slots) {
  const uint64_t size = file.count(kSizeKey);
  const std::set<std::string_view> sparse(slots.begin(), slots.end());
  RecordReader reader(list_data_files(patterns), {.format = Format::kSlot});
  std::string first;
  uint64_t largest = 0;
  Fields fields;
  for (uint64_t rows = 0; !first.empty() || (rows < kRowsCheckedFirst && reader.can_look_further());) {
    const auto block = reader.next();
    if (!block) break;
    rows += block->records.size();
    for (const Record& record : block->records) {
      record.split(fields);
      for (const Field& field : fields.items) {
        const uint64_t id = parse_canonical(field.text).value_or(0);
        if (id < std::max(size, largest) || !sparse.contains(field.name)) continue;
        largest = id;
        if (first.empty())
          first = fmt::format("{}: slot {}: id {} is outside [0, {})", record.place(), quote(field.name), id, size);
      }
    }
  }
  if (first.empty()) return;
  throw DataError("{}\n  the largest id is {}, so the size needed is {}: give -o {}={}", first, largest,
                  __uint128_t{largest} + 1, kSizeKey, __uint128_t{largest} + 1);
}

void translate_raw_criteo(PaddleRecFile& file, Node& data) {
  for (const auto& [key, count] :
       {std::pair(kSlotsKey, kCriteoFeatures - kCriteoDense + 1), std::pair(kDenseKey, kCriteoDense)}) {
    if (file.count(key) != count)
      file.refuse(key, "the data is raw Criteo\n  make them agree with -o {}={}", key, count);
  }
  for (size_t i = 1; i <= kCriteoDense; ++i) data.child("dense").set(fmt::format("I{}", i), dense_slot(1, true));
  for (size_t i = 1; i <= kCriteoFeatures - kCriteoDense; ++i)
    data.child("sparse").set(fmt::format("C{}", i), Node::map({{"hash", file.require(kSizeKey)}}));
}

// Its output has no names, and is in the order of the model's inputs.
void translate_command(PaddleRecFile& file, const Node& command, Node& data) {
  const uint64_t count = file.count(kSlotsKey);
  if (count < 2 || count > kMaxSlots) file.refuse(kSlotsKey, "expected 2 to {}", kMaxSlots);
  Names slots;
  for (uint64_t slot = 1; slot < count; ++slot) slots.push_back(std::to_string(slot));
  set_shared_table(slots, file.require(kSizeKey), data);
  slots.insert(slots.begin(), "click");
  if (file.count(kDenseKey) > 0)
    data.child("dense").set(slots.emplace_back("dense_feature"), dense_slot(file.count(kDenseKey), false));
  data.set("label", "click");
  data.set("format", "multislot");
  data.set("columns", slots);
  data.set("pipe_command", command);
}

}  // namespace

std::vector<Path> patterns_in(const Node& data) {
  Node resolved;
  return Section(data, resolved).paths("train");
}

void set_shared_table(const Names& slots, const Node& size, Node& data) {
  for (const std::string& slot : slots) {
    data.child("sparse").set(
        slot, slot == slots.front() ? Node::map({{"size", size}}) : Node::map({{"table", slots.front()}}));
  }
}

std::optional<Node> custom_command(PaddleRecFile& file) {
  // Paddle's default depends on the trainer, and only the files for its parameter server have a command.
  const bool piped = lower_case(file.text("runner.reader_type", "dataset")) != "dataloader";
  const Node* command = piped ? file.find("runner.pipe_command") : nullptr;
  if (command == nullptr || is_stock_command(command->text)) return std::nullopt;
  Node custom = *command;
  custom.base = file.directory();
  return custom;
}

void require_stock_reader(PaddleRecFile& file, Log& log) {
  if (custom_command(file))
    file.refuse("runner.pipe_command",
                "for this model rectool reads the files itself, and runs no command of your own");
  warn_of_own_reader(file, log);
}

void translate_click_slots(PaddleRecFile& file, const Node& typed, const ClickOptions& options, Node& data, Log& log) {
  if (const std::optional<Node> command = custom_command(file)) return translate_command(file, *command, data);
  warn_of_own_reader(file, log);
  const std::vector<Path> patterns = patterns_in(data);
  const SpreadSample records = take_spread_sample(list_data_files(patterns), {}, Columns({}, false, {}));
  DataSample sample = sample_columns(records, {});
  if (sample.format == Format::kCriteo) return translate_raw_criteo(file, data);
  if (sample.format != Format::kSlot) {
    throw DataError(
        "{}: this model's reader takes name:value tokens, or raw Criteo\n  for another format, write a config with "
        "`rectool check-data --write-config`",
        shown(patterns.front()));
  }

  SlotSorter sorter(file, typed, std::move(sample));
  data.set("label", sorter.take_label());
  Names strays = sorter.take_strays();
  for (const ColumnSample& column : sorter.take_dense())
    data.child("dense").set(column.name, dense_slot(usual_width(column), options.logarithms));
  const Names slots = sorter.take_sparse(strays);
  set_shared_table(slots, file.require(kSizeKey), data);
  if (!strays.empty()) {
    data.set("ignore", strays);
    log.info("the counts leave no room for {}, so that is not used", list_names(strays));
  }
  const bool settled = typed.find_dotted("data.sparse") != nullptr || typed.find_dotted("data.on_bad_row") != nullptr;
  if (options.checks_ids && !settled) require_ids_in_range(file, patterns, slots);
}

// The census file has no header. Its columns are marital status, income, and the features as they were measured.
void translate_census_columns(PaddleRecFile& file, std::string_view tasks_key, Node& data, Log& log) {
  constexpr std::string_view kFeaturesKey = "hyper_parameters.feature_size";
  require_stock_reader(file, log);
  if (file.count(tasks_key) != 2)
    file.refuse(tasks_key, "the census reader has 2 labels\n  for others, write a config of rectool's own");
  RecordReader reader(list_data_files(patterns_in(data)), {.format = Format::kSlot});  // whose records are plain lines
  const auto block = reader.next();
  const uint64_t features = file.count(kFeaturesKey);
  if (const uint64_t commas = block ? std::ranges::count(block->records.front().text, ',') : 0;
      commas > 1 && commas - 1 != features) {
    file.refuse(kFeaturesKey, "is {}, and {} has {} after its 2 labels\n  make them agree with -o {}={}", features,
                block->records.front().place(), count_of(commas - 1, "feature"), kFeaturesKey, commas - 1);
  }
  data.set("format", "csv");
  data.set("columns",
           Node::map({{"marital", size_t{1}}, {"income", size_t{1}}, {"features", file.require(kFeaturesKey)}}));
  data.set("label", Names{"income", "marital"});
  data.child("dense").set("features", dense_slot(features, true));
}

}  // namespace rectool
