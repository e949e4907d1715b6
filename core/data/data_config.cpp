#include "core/data/data_config.h"

#include <array>
#include <cmath>
#include <set>

#include "core/data/history/sequence_config.h"
#include "core/data/reading/added_columns.h"
#include "core/data/reading/read_options.h"

namespace rectool {
namespace {

constexpr size_t kMaxClasses = 100'000;

constexpr double kLargestLabel = 1e30;
constexpr size_t kMaxDenseDim = 1'000'000;
constexpr Count kAnyKeyCount{1, std::numeric_limits<uint64_t>::max()};

constexpr std::array<Choice<LabelKind>, 3> kLabelKinds{
    {{"binary", LabelKind::kBinary}, {"class", LabelKind::kClass}, {"number", LabelKind::kNumber}}};

std::optional<PipeCommand> read_pipe(Section& data) {
  const std::optional<std::string> line = data.text("pipe_command");
  if (!line) return std::nullopt;
  const Path written_in = std::filesystem::absolute(data.peek("pipe_command")->base / ".").lexically_normal();
  return PipeCommand{
      *line, data.has("pipe_directory") ? *data.path("pipe_directory") : Path(data.text("pipe_directory", written_in))};
}

std::vector<Join> read_joins(Section& data) {
  if (!data.has("join")) return {};
  Section all = data.section("join");
  std::vector<Join> joins;
  for (const Node& entry : data.peek("join")->items) {
    if (!all.has(entry.key)) continue;
    if (joins.size() == kMaxJoins) data.fail("join", "more than the limit of {}", count_of(kMaxJoins, "side file"));
    Join& join = joins.emplace_back(Join{entry.key});
    if (entry.kind == Node::Kind::kMap) {
      Section options = all.section(entry.key);
      options.require("file");
      join.files = options.paths("file");
      join.reading = read_reading_options(options);
      options.finish();
    } else {
      join.files = all.paths(entry.key);
    }
    if (join.files.empty() || std::ranges::any_of(join.files, is_standard_input))
      all.fail(entry.key, "expected a file");
  }
  return joins;
}

HoldoutRule read_holdout_rule(Section& data, const DataConfig& config) {
  using Kind = HoldoutRule::Kind;
  if (config.holdout == 0) {
    data.drop_if_overruled("holdout_by", {"holdout", "valid", "train"});
    // A saved run has this key, and goes on without a holdout if it is given a number of epochs.
    if (data.has("holdout_by") && data.peek("holdout_by")->layer != ConfigLayer::kSaved)
      data.fail("holdout_by",
                "no rows are held out\n  set data.holdout to a share such as 0.1, and give no data.valid");
    return {};
  }
  if (const Node* given = data.peek("holdout_by"); given != nullptr && given->kind == Node::Kind::kMap) {
    Section options = data.section("holdout_by");
    options.require("group", "name the column whose values must stay on one side");
    HoldoutRule rule{Kind::kGroup, *options.text("group")};
    options.finish();
    return rule;
  }
  const auto kind =
      static_cast<Kind>(data.choose("holdout_by", {"random", "time", "last"}, config.schema.time ? "time" : "random"));
  if (kind != Kind::kRandom) data.require("time", "this holdout goes by time, so name that column with --time");
  if (kind == Kind::kLast)
    data.require("user", "this holdout takes each user's last rows, so name that column with --user");
  return {kind, kind == Kind::kLast ? *config.schema.user : ""};
}

Shuffle read_shuffle(Section& data) {
  const Node* given = data.peek("shuffle");
  if (given == nullptr || given->text != "window") return data.flag("shuffle", true) ? Shuffle::kAll : Shuffle::kNone;
  data.text("shuffle");
  return Shuffle::kWindow;
}

ExpectedNames expected_names(const DataConfig& config) {
  const Schema& schema = config.schema;
  ExpectedNames expected{.all = config.ignore};
  for (const Label& label : schema.labels) {
    expected.all.push_back(label.name);
    if (label.kind == LabelKind::kNumber || label.positive_from) expected.numbers.push_back(label.name);
  }
  for (const SparseSlot& slot : schema.sparse) {
    if (slot.history_of) continue;
    expected.all.push_back(slot.name);
    if (slot.weight_column) expected.all.push_back(*slot.weight_column);
    if (slot.separator.find(',') != std::string::npos) expected.comma_lists.push_back(slot.name);
  }
  for (const DenseSlot& slot : schema.dense) {
    expected.all.push_back(slot.name);
    (slot.separator.find(',') == std::string::npos ? expected.numbers : expected.comma_lists).push_back(slot.name);
  }
  if (schema.weight) {
    expected.all.push_back(*schema.weight);
    expected.numbers.push_back(*schema.weight);
  }
  for (const std::optional<std::string>& name : {schema.time, config.schema.user, config.schema.item}) {
    if (name) expected.all.push_back(*name);
  }
  for (const SparseSlot& slot : schema.sparse) {
    if (slot.time_feature) expected.all.push_back(slot.time_feature->column);
  }
  expected.all.insert(expected.all.end(), schema.joins.begin(), schema.joins.end());
  return expected;
}

void add_columns(DataConfig& config) {
  std::vector<Join> joins = config.joins;
  for (Join& join : joins) join.reading.expected = config.reading.expected;
  auto added = std::make_shared<const AddedColumns>(std::move(joins), config.schema);
  if (!added->inputs().empty()) config.reading.added = std::move(added);
}

// An option that is absent is not written out, since most slots have none.
bool optional_flag(Section& options, std::string_view key) { return options.has(key) && options.flag(key, false); }

std::optional<TimeFeature> read_time_feature(Section& options) {
  const std::optional<std::string> hour = options.text("hour_of");
  const std::optional<std::string> weekday = options.text("weekday_of");
  if (hour && weekday) options.fail("", "hour_of and weekday_of exclude each other");
  if (!hour && !weekday) return std::nullopt;
  return hour ? TimeFeature{*hour, TimePart::kHour} : TimeFeature{*weekday, TimePart::kWeekday};
}

Side read_side(Section& options, const Schema& schema) {
  if (!schema.is_retrieval || !options.has("of")) return Side::kNone;
  return kSides.at(options.choose("of", {"user", "item"}));
}

void add_id_slots(Section& data, DataConfig& config) {
  data.require("user", "name the column of the users with --user, or give a label with --label");
  if (config.schema.user == config.schema.item) data.fail("item", "{} is also data.user", quote(*config.schema.item));
  for (const Side side : kSides) {
    const std::string& name = side == Side::kUser ? *config.schema.user : *config.schema.item;
    config.schema.sparse.push_back({.name = name, .table = id_slot(side), .side = side});
    config.schema.tables.push_back(name);
  }
}

void refuse_what_events_lack(Section& data, const DataConfig& config) {
  if (config.cache) data.fail("cache", "does not apply to events, which are read once and kept in memory");
  if (config.shuffle != Shuffle::kAll) data.fail("shuffle", "does not apply to events, which are always shuffled");
  for (const SparseSlot& slot : config.schema.sparse) {
    if (slot.min_count > 1 || slot.expire_after)
      data.fail("sparse", "{}: min_count and expire_after do not apply to events", quote(slot.name));
  }
}

Label read_label(Section options) {
  Label label{.name = options.name()};
  const auto& kind = options.choice("type", kLabelKinds, options.peek("classes") != nullptr ? "class" : "binary");
  label.kind = kind.value;
  if (label.kind == LabelKind::kClass) {
    options.require("classes", "give their number, or a list of their names");
    if (options.peek("classes")->kind == Node::Kind::kList) {
      label.classes = options.names("classes");
    } else {
      const size_t count = options.count("classes", 0, {2, kMaxClasses});
      for (size_t i = 0; i < count; ++i) label.classes.push_back(std::to_string(i));
    }
    if (label.classes.size() < 2 ||
        std::set(label.classes.begin(), label.classes.end()).size() < label.classes.size()) {
      options.fail("classes", "expected two or more different names");
    }
  }
  if (label.kind == LabelKind::kBinary)
    label.positive_from = options.number("positive_from", {.low = -Interval().high});
  if (label.kind == LabelKind::kNumber) {
    label.center = options.number("center", {.low = -kLargestLabel, .high = kLargestLabel}).value_or(0);
    label.scale = options.number("scale", {.low = 1 / kLargestLabel, .high = kLargestLabel}).value_or(1);
  }
  options.finish(fmt::format("a {} label", kind.name));
  return label;
}

// While slots are still to be inferred, one may name another that is not there yet.
void read_sparse(std::vector<Section> slots, Schema& schema, bool is_incomplete) {
  std::vector<std::optional<std::string>> owners(schema.sparse.size());
  const size_t ids = owners.size();
  for (Section& options : slots) {
    if (find_named(std::span(schema.sparse).first(ids), options.name()))
      options.fail("", "the ids of users and items take no options, so leave this one out");
    SparseSlot& slot = schema.sparse.emplace_back();
    slot.name = options.name();
    slot.size = options.count("size", kAnyKeyCount);
    slot.buckets = options.count("hash", kAnyKeyCount);
    slot.vocab_file = options.path("vocab");
    slot.separator = options.text("separator").value_or("");
    slot.weight_column = options.text("weights");
    slot.weighted = optional_flag(options, "weighted") || slot.weight_column;
    slot.splits_words = options.has("tokens") && options.choose("tokens", {"words"}) == 0;
    slot.is_boolean = optional_flag(options, "boolean");
    slot.time_feature = read_time_feature(options);
    slot.is_added = optional_flag(options, "added");
    slot.side = read_side(options, schema);
    slot.expire_after = options.count("expire_after", {1});
    slot.min_count = options.count("min_count", {1, UINT32_MAX}).value_or(1);
    read_sequence_options(options, slot);
    owners.push_back(slot.history_of ? slot.history_of : options.text("table"));
    options.finish();
    for (const char* key : {"expire_after", "min_count"}) {
      if (owners.back() && options.has(key))
        options.fail(key, "belongs to the slot that owns the table, {}", quote(*owners.back()));
    }
    if (slot.is_added && owners.back())
      options.fail("table", "a slot that is added to a trained model needs a table of its own");
    const std::array sources{slot.size.has_value(), slot.buckets.has_value(), slot.vocab_file.has_value(),
                             owners.back().has_value()};
    if (std::ranges::count(sources, true) > 1) options.fail("", "size, hash, vocab and table exclude each other");
    if (!owners.back()) {
      slot.table = schema.tables.size();
      schema.tables.push_back(slot.name);
    }
  }
  for (size_t i = ids; i < owners.size(); ++i) {
    if (!owners[i]) continue;
    const bool is_history = schema.sparse[i].history_of.has_value();
    std::optional<size_t> found = find_named(schema.sparse, *owners[i]);
    if (!found && is_incomplete) continue;
    if (is_history && found && owners[*found]) found = find_named(schema.sparse, *owners[*found]);
    if (!found || owners[*found]) {
      slots[i - ids].fail(is_history ? "history_of" : "table", "{} is not a sparse slot with a table of its own{}",
                          quote(*owners[i]), suggestion(*owners[i], schema.tables));
    }
    // Slots that share a table must agree on what its keys are.
    const SparseSlot& owner = schema.sparse[*found];
    SparseSlot& slot = schema.sparse[i];
    slot.table = owner.table;
    slot.size = owner.size;
    slot.buckets = owner.buckets;
    slot.vocab_file = owner.vocab_file;
  }
  if (!is_incomplete) link_sequences(slots, schema);
}

std::vector<float> read_edges(Section& options) {
  constexpr size_t kMaxEdges = 1000;
  if (!options.has("edges")) return {};
  std::vector<float> edges;
  for (const std::string& text : options.names("edges")) {
    const double edge = parse_number(text).value_or(NAN);
    if (!(std::abs(edge) <= std::numeric_limits<float>::max()))
      options.fail("edges", "{} is not a finite 32-bit number", quote(text));
    edges.push_back(static_cast<float>(edge));
  }
  if (edges.empty() || edges.size() > kMaxEdges ||
      std::ranges::adjacent_find(edges, std::greater_equal()) != edges.end())
    options.fail("edges", "expected 1 to {} numbers, each larger than the one before", kMaxEdges);
  return edges;
}

DenseSlot read_dense(Section options, const Schema& schema) {
  DenseSlot slot{.name = options.name(), .column = schema.dense_width(), .side = read_side(options, schema)};
  slot.dim = options.count("dim", 1, {1, kMaxDenseDim});
  const size_t transform = options.choose("transform", {"none", "log1p", "quantile"}, "none");
  slot.log1p = transform == 1;
  slot.by_quantiles = transform == 2;
  if (slot.by_quantiles && slot.dim > 1) options.fail("transform", "quantile is for a single number, and not a vector");
  if (slot.by_quantiles) {
    slot.edges = read_edges(options);
  } else {
    options.drop_if_overruled("edges", {"transform"});
    if (options.has("edges")) options.fail("edges", "applies only with transform: quantile");
  }
  if (slot.dim > 1) slot.separator = options.text("separator", "|");
  slot.is_added = optional_flag(options, "added");
  options.finish();
  return slot;
}

void read_cache(Section& data, DataConfig& config) {
  if (config.reading.pipe) data.drop_if_overruled("cache", {"pipe_command"});
  config.cache = data.path("cache");
  if (!config.cache) data.drop_if_overruled("cache_gib", {"cache", "pipe_command", "train"});
  if (config.cache) {
    if (const std::string word = lower_case(data.peek("cache")->text); word == "true" || word == "false")
      data.fail("cache", "expected a directory, found {}", quote(word));
    config.cache_bytes = std::ldexp(data.number("cache_gib", 20, kPositive), 30);
  } else if (data.has("cache_gib")) {
    data.fail("cache_gib", "applies only with data.cache");
  }
  if (config.cache && config.reading.pipe) {
    data.fail("cache",
              "does not apply with data.pipe_command, since nothing tells when a command's output would change\n  save "
              "its output to files, and train on those");
  }
}

void check_one_role_each(const Section& data, const DataConfig& config) {
  const Schema& schema = config.schema;
  std::map<std::string, std::string_view> roles;
  const auto claim = [&](std::string_view key, const Names& names) {
    for (const std::string& name : names) {
      const auto [first, added] = roles.emplace(name, key);
      if (!added && first->second != key)
        data.fail(key, "{} is already in data.{}\n  a column has one role: remove it from one of the two", quote(name),
                  first->second);
    }
  };
  claim("label", names_of(schema.labels));
  claim("sparse", names_of(schema.sparse));
  claim("dense", names_of(schema.dense));
  for (const SparseSlot& slot : schema.sparse) {
    if (slot.weight_column && !roles.emplace(*slot.weight_column, "sparse").second)
      data.fail("sparse", "{} has the weights of {}, so it can have no other role", quote(*slot.weight_column),
                quote(slot.name));
  }
  claim("weight", schema.weight ? Names{*schema.weight} : Names{});
  claim("time", schema.time ? Names{*schema.time} : Names{});
  claim("ignore", config.ignore);
}

}  // namespace

double read_negative_sample_rate(Section& section, const std::vector<Label>& labels) {
  const std::optional<double> rate = section.number("negative_sample_rate", {.low = 1e-9, .high = 1});
  if (rate && (labels.size() != 1 || labels.front().kind != LabelKind::kBinary))
    section.fail("negative_sample_rate", "applies only to a model of one binary label");
  return rate.value_or(1);
}

ScopeRules data_scopes() {
  static constexpr auto kRules = std::to_array<ScopeRule>({
      {"data.train", kLocationScope.not_inherited_by(kContinuing)},
      {"data.valid", kLocationScope.not_inherited_by(kContinuing)},
      {"data.cache", kLocationScope.not_inherited_by(kScoring)},
      {"data.cache_gib", kLocationScope.not_inherited_by(kScoring)},
      {"data.format", kReadingScope},
      {"data.encoding", kReadingScope},
      {"data.delimiter", kReadingScope},
      {"data.quote", kReadingScope},
      {"data.escape", kReadingScope},
      {"data.missing", kReadingScope},
      // New data comes with new side files.
      {"data.join", kMachineScope.per_worker()},
      {"data.decimal", kReadingScope},
      {"data.skip_lines", kReadingScope},
      {"data.columns", kReadingScope},
      {"data.on_bad_row", kReadingScope},
      {"data.max_bad_fraction", kReadingScope},
      // Whoever wrote a run's directory must not get to run commands here. Only its owner resumes it.
      {"data.pipe_command", kReadingScope.not_inherited_by(kContinuing | kScoring)},
      {"data.pipe_directory", kMachineScope.per_worker().not_inherited_by(kContinuing | kScoring)},
      {"data.sparse.*.vocab", kLocationScope},
      {"data.sparse.*.size", kTrainingScope},
      {"data.sparse.*.min_count", kTrainingScope},
      {"data.sparse.*.expire_after", kTrainingScope},
      {"data.sparse.*.separator", kTrainingScope},
      {"data.dense.*.separator", kTrainingScope},
      {"data.keys", kModelScope},
      {"data.label", kModelScope},
      {"data.item", kModelScope},
      {"data.sparse", kModelScope},
      {"data.dense", kModelScope},
      {"data", kTrainingScope},
  });
  return kRules;
}

bool describes_retrieval(const Node& config) {
  return config.find_dotted("data.item") != nullptr && config.find_dotted("data.label") == nullptr;
}

DataConfig read_data_config(Section data, bool stops_early) {
  DataConfig config;
  data.require("train", "name the data with --data PATH, or give a config with -c FILE");
  config.train = data.paths("train");
  config.valid = data.paths("valid");
  const bool piped_in = std::ranges::any_of(config.train, is_standard_input);
  if (!config.valid.empty()) data.drop_if_overruled("holdout", {"valid"});
  if (piped_in) {
    data.drop_if_overruled("holdout", {"train"});
    data.drop_if_overruled("cache", {"train"});
  }
  config.holdout = data.number("holdout", stops_early && config.valid.empty() ? 0.1 : 0, kFraction);
  if (config.holdout > 0 && !config.valid.empty()) data.fail("holdout", "does not apply when data.valid is given");
  config.shuffle = read_shuffle(data);
  config.reading = read_reading_options(data);
  config.reading.pipe = read_pipe(data);

  Schema& schema = config.schema;
  for (Section& label : data.entries("label")) schema.labels.push_back(read_label(std::move(label)));
  schema.is_retrieval = schema.labels.empty() && data.peek("item") != nullptr;
  if (schema.labels.empty() && !schema.is_retrieval) schema.labels.push_back({.name = "label"});
  schema.weight = data.text("weight");
  schema.time = data.text("time");
  config.schema.user = data.text("user");
  config.schema.item = data.text("item");
  if (schema.is_retrieval) add_id_slots(data, config);
  config.holdout_by = read_holdout_rule(data, config);
  const bool normalizes = data.choose("keys", {"normalized", "verbatim"}, "normalized") == 0;
  schema.spelling = {normalizes, data.texts("missing", SpellingRules::default_missing())};
  config.joins = read_joins(data);
  for (const Join& join : config.joins) schema.joins.push_back(join.column);
  schema.negative_sample_rate = read_negative_sample_rate(data, schema.labels);
  config.ignore = data.names("ignore");
  config.infer = data.flag("infer", data.peek("sparse") == nullptr && data.peek("dense") == nullptr);
  read_sparse(data.entries("sparse"), schema, config.infer);
  for (Section& slot : data.entries("dense")) schema.dense.push_back(read_dense(std::move(slot), schema));

  config.bad_rows.skip = data.choose("on_bad_row", {"fail", "skip"}, "fail") == 1;
  if (!config.bad_rows.skip) data.drop_if_overruled("max_bad_fraction", {"on_bad_row"});
  if (config.bad_rows.skip) {
    config.bad_rows.max_fraction = data.number("max_bad_fraction", 0.05, {.high = 1});
  } else if (data.has("max_bad_fraction")) {
    data.fail("max_bad_fraction", "applies only with on_bad_row: skip");
  }
  read_cache(data, config);
  if (schema.is_retrieval) refuse_what_events_lack(data, config);
  data.finish();
  check_one_role_each(data, config);
  config.reading.expected = expected_names(config);
  add_columns(config);
  if (piped_in && config.holdout > 0)
    data.fail("holdout", "standard input is read once, so none of it can be held out; give data.valid");
  if (piped_in && schema.builds_histories())
    data.fail("sparse", "histories take a pass of their own, and standard input is read once");
  if (piped_in && config.cache) data.fail("cache", "does not apply to standard input, which is read once");
  for (const SparseSlot& slot : schema.sparse) {
    if (piped_in && slot.min_count > 1)
      data.fail("sparse", "the min_count of {} takes a pass of its own, and standard input is read once",
                quote(slot.name));
  }
  if (piped_in && config.reading.pipe)
    data.fail("pipe_command", "does not apply to standard input; put the command before rectool");
  if (std::ranges::any_of(config.valid, is_standard_input))
    data.fail("valid", "is read after each epoch, so it cannot be standard input");
  return config;
}

}  // namespace rectool
