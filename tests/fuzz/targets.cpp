#include "tests/fuzz/targets.h"

#include <cmath>

#include "core/config/yaml.h"
#include "core/data/arrow/parquet_module.h"
#include "core/data/batch_builder.h"
#include "core/data/events/list_query.h"
#include "core/data/files/listing.h"
#include "core/data/infer/column_kind.h"
#include "core/data/infer/column_sample.h"
#include "core/data/reading/record_reader.h"
#include "core/data/text/json_parser.h"
#include "core/data/text/json_request.h"
#include "core/data/values/pieces.h"
#include "core/data/values/time.h"
#include "core/diagnosis/log_scan.h"
#include "core/word2vec/word_reader.h"

namespace rectool::test {
namespace {

constexpr uint64_t kTableSize = 25;

void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

// Calls read(path). A refusal is as good as a result, if it is an Error that a terminal can show.
template <class Read>
bool with_file(std::string_view input, const Read& read) {
  File file = File::in_memory();
  file.write(input);
  try {
    return read(Path(fmt::format("/proc/self/fd/{}", file.descriptor())));
  } catch (const Error& error) {
    const std::string_view message = error.what();
    require(is_utf8(message) && message.find('\x1b') == std::string_view::npos, "a message is printable");
    return false;
  }
}

void require_valid(const Batch& batch, const Schema& schema) {
  const auto finite = [](const std::vector<float>& values) {
    return std::ranges::all_of(values, [](float x) { return std::isfinite(x); });
  };
  require(batch->skipped() <= batch->problems.size(), "every skipped row has a reason");
  require(batch->dense.size() == batch->rows * schema.dense_width() && finite(batch->dense), "dense values are finite");
  require(std::ranges::all_of(batch->labels[0], [](float y) { return y == 0 || y == 1; }), "labels are 0 or 1");
  require(std::ranges::all_of(batch->keys[0], [](Key key) { return key < kTableSize; }), "ids are in range");
  const SlotEntries& entries = batch->sparse[0];
  require((entries.offsets.empty() || entries.offsets.size() == batch->rows + 1) &&
              std::ranges::is_sorted(entries.offsets) && entries.start(batch->rows) == entries.indices.size(),
          "offsets fit");
  require(std::ranges::all_of(entries.indices, [&](uint32_t index) { return index < batch->keys[0].size(); }),
          "indices fit");
  require(entries.values.size() == (schema.sparse[0].weighted ? entries.indices.size() : 0) && finite(entries.values),
          "weights fit");
  for (const Problem& problem : batch->problems) require(is_utf8(problem.describe()), "a problem is printable");
}

bool check_score_request(std::string_view input) {
  try {
    RequestRows request = split_request(input);
    if (!request.context.empty()) request.rows.push_back(request.context);
    const Source source{.parser = make_json_parser()};
    Fields fields;
    for (const std::string_view row : request.rows) {
      require(row.data() >= input.data() && row.data() + row.size() <= input.data() + input.size(),
              "a row lies in the body");
      Record{row, &source}.split(fields);
      if (!fields.malformed.empty()) return false;
    }
    return true;
  } catch (const DataError&) {
    return false;
  }
}

bool check_list_request(std::string_view input) {
  try {
    const ListQuery query = parse_list_query(input);
    require(query.users.size() + query.similar.size() == 1 && query.top > 0, "a request is for one list");
    return true;
  } catch (const DataError&) {
    return false;
  }
}

bool check_rows(std::string_view input, const std::string& settings, const char* slot, const char* options) {
  return with_file(input, [&](const Path& path) {
    const Node given = parse_yaml(fmt::format("{{train: {}, sparse: {{'{}': {{size: {}, {}}}}}, {}}}", path.string(),
                                              slot, kTableSize, options, settings),
                                  "", {});
    Node resolved;
    const DataConfig config = read_data_config(Section(given, resolved), false);
    const SpreadSample records =
        take_spread_sample(list_data_files(config.train), config.reading, Columns({}, false, {}));
    const DataSample sample = sample_columns(records, config.schema);
    SilentLog log;
    for (const ColumnSample& column : sample.columns)
      require(!choose_kind(column, sample, config.schema.spelling, log).reason.empty(), "a choice has a reason");
    const DatasetPtr data = open_dataset(config.train, config);
    size_t rows = 0;
    RecordReader reader(data->files, data->reading);
    while (const auto block = reader.next()) {
      const Batch batch = build_batch(*data, block->records);
      require_valid(batch, config.schema);
      rows += batch->rows;
    }
    return rows > 0;
  });
}

bool check_date(std::string_view input) {
  const std::optional<double> seconds = parse_date(input);
  if (!seconds) return false;
  const double whole = std::floor(*seconds);
  const std::string written = format_date(static_cast<int64_t>(whole));
  // A zone can move the first and the last day out of the years that have four digits.
  require(parse_date(written) == whole || written.find('-') != 4, "a date is written as it is read");
  require(part_of_time(*seconds, TimePart::kHour) < 24 && part_of_time(*seconds, TimePart::kWeekday) - 1 < 7,
          "its parts are in range");
  return true;
}

bool check_dates(std::string_view input) {
  bool has_date = false;
  for_each_piece(input, "\n", [&](std::string_view line) { has_date = check_date(line) || has_date; });
  return has_date;
}

bool check_pieces(std::string_view input) {
  size_t bytes = 0;
  const auto count = [&](std::string_view piece) {
    bytes += piece.size();
    return true;
  };
  if (is_bracketed_list(input)) for_each_list_item(input, count);
  require(bytes <= input.size(), "items are parts of their list");
  if (!is_utf8(input)) return false;
  for_each_word(input, [](std::string_view word) {
    require(!word.empty() && is_utf8(word) && word.find(' ') == std::string_view::npos, "words are whole");
    return true;
  });
  std::string scratch;
  const std::string canonical(SpellingRules().canonical(input, false, scratch).value_or("\xff"));
  require(is_utf8(canonical), "text has a canonical form");
  return bytes > 0;
}

// It is empty in a build without Arrow.
std::string parquet_sample() {
  try {
    const std::unique_ptr<ParquetEncoder> encoder = parquet_module("").make_encoder({"label", "a", "x"});
    const std::string start =
        encoder->add({ParquetEncoder::Values<int64_t>{1, 0, 1}, ParquetEncoder::Values<std::string>{"2|3", {}, "4"},
                      ParquetEncoder::Values<float>{0.5F, 2.0F, {}}});
    return start + encoder->finish();
  } catch (const IoError&) {
    return "";
  }
}

bool check_yaml(std::string_view input) {
  return with_file(input, [](const Path& path) {
    const Node config = load_yaml(path);
    Node resolved;
    return !read_data_config(Section(config, resolved).section("data"), false).train.empty() &&
           !to_yaml(resolved).empty();
  });
}

bool check_words(std::string_view input) {
  return with_file(input, [](const Path& path) {
    size_t lines = 0;
    read_word_lines(DataFile(path), [&](const Names& words, const std::string& /*place*/) {
      for (const std::string& word : words)
        require(!word.empty() && word.find_first_of(" \t\r\n") == std::string::npos, "words are whole");
      ++lines;
    });
    return lines > 0;
  });
}

bool check_log(std::string_view input) {
  const std::vector<Status> failures = failures_in(input);
  require(std::ranges::all_of(failures, &Status::is_failure), "only failures are found");
  return !failures.empty();
}

}  // namespace

std::vector<FuzzTarget> fuzz_targets() {
  constexpr const char* kBag = "separator: '|'";
  constexpr const char* kWeighted = "weighted: true";
  std::vector<FuzzTarget> targets{
      {"csv", "Title;;\r\nLabel;a;x\r\n1;\"2|3\";0,5\r\n0;;NA\r\n",
       [](std::string_view in) { return check_rows(in, "format: csv, dense: [x]", "a", kBag); }},
      {"criteo", "1\t1\t2\t3\t\t\t\t\t\t\t\t\t\t\t7\tab\t\t\t\t\t\t\t\t\t\t\t\t\t\t\t\t\t\t\t\t\t\t\t\t\n",
       [](std::string_view in) { return check_rows(in, "dense: [I1]", "C1", kBag); }},
      {"slot", "label:1 a:2 a:3|4 x:0.5 x:1\nlabel:0 uid:z\n",
       [](std::string_view in) { return check_rows(in, "dense: {x: {dim: 2}}", "a", kBag); }},
      {"feasign", "1:label 2:a 3:a 0.5:x\n0:label 7:b\n",
       [](std::string_view in) { return check_rows(in, "format: feasign, dense: [x]", "a", kBag); }},
      {"libsvm", "# c\n+1 qid:1 2:0.5 3:1 # c\n-1\n",
       [](std::string_view in) { return check_rows(in, "skip_lines: 0", "features", kWeighted); }},
      {"libffm", "1 0:2:0.5 1:3:1\n0 0:4:1e-3\n",
       [](std::string_view in) { return check_rows(in, "format: libffm", "0", kWeighted); }},
      {"multislot", "skipped\n1 1 2 8 15 1 0.5\n1 0 0 1 2\n",
       [](std::string_view in) {
         return check_rows(in, "format: multislot, columns: [label, a, x], dense: [x], skip_lines: 1", "a", kBag);
       }},
      {"escapes", "label::a::x\n1::'2|3'::1.5\n0::4::\\N\n1::'5'::'\\2'\n",
       [](std::string_view in) {
         return check_rows(in, "delimiter: '::', quote: \"'\", escape: '\\', dense: [x]", "a", kBag);
       }},
      {"encoding", "label,a,\xc4\xe3\n1,2|3,\xba\xc3\n0,4,x\n",
       [](std::string_view in) { return check_rows(in, "encoding: gbk", "a", kBag); }},
      {"jsonl",
       R"({"label": 1, "a": [2, "3"], "x": [0.5, null], "o": {"p": "\u00e9"}, "t": "2026-01-31"})"
       "\n"
       R"({"label": 0, "a": "4|5", "n": [[1]]})"
       "\n",
       [](std::string_view in) { return check_rows(in, "format: jsonl, time: t, dense: {x: {dim: 2}}", "a", kBag); }},
      {"ali_ccp", "1,1,0,7,a:2,a:3,x:0.5\n2,0,0,a:4\n",
       [](std::string_view in) {
         return check_rows(in, "format: ali_ccp, label: click, dense: [x]", "a", "sequence: 2");
       }},
      {"score_request", R"({"context": {"u": "7", "o": {"p": 1}}, "rows": [{"a": [2, null]}, {"x": 0.5}, {}]})",
       check_score_request},
      {"list_request",
       R"({"user": "the customer who has the long name", "history": [{"item": "what they took last week", "time": 5}],)"
       R"( "top": 3, "among": ["what the shop has in stock today", "what it will have tomorrow", 2.0]})",
       check_list_request},
      {"time", "2024-02-29T23:59:59.25+01:00\n1999/12/31 08:00 UTC", check_dates},
      {"pieces", "['a b', \"c\\\"\", 52.0, \u4f60\u597d, E\u0301]", check_pieces},
      {"yaml",
       "data:\n  train: &t [a, \"b\"]\n  valid: *t\n  columns: {a: 2}\n  sparse: {a: {size: 3}, b: {table: a}} # c\n"
       "  dense:\n    price: &number\n      transform: log1p\n    weight:\n      <<: *number\n",
       check_yaml},
      {"words", "\xef\xbb\xbf: section\r\na b\tc d\n", check_words},
      {"log", "\x1b[31mCUDA error(35), CUBLAS_STATUS_ALLOC_FAILED, nccl invalid usage", check_log}};
  static const std::string parquet = parquet_sample();
  if (!parquet.empty())
    targets.push_back({"parquet", parquet,
                       [](std::string_view in) { return check_rows(in, "format: parquet, dense: [x]", "a", kBag); }});
  return targets;
}

}  // namespace rectool::test
