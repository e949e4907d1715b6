#include "tests/fuzz/targets.h"

#include <cmath>

#include "core/config/yaml.h"
#include "core/data/batch_builder.h"
#include "core/data/infer/column_sample.h"
#include "core/data/reading/record_reader.h"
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

bool check_rows(std::string_view input, const std::string& settings, const char* slot, const char* options) {
  return with_file(input, [&](const Path& path) {
    const Node given = parse_yaml(fmt::format("{{train: {}, sparse: {{'{}': {{size: {}, {}}}}}, {}}}", path.string(),
                                              slot, kTableSize, options, settings),
                                  "", {});
    Node resolved;
    const DataConfig config = read_data_config(Section(given, resolved), false);
    sample_columns(config.train, config.reading, Columns({}, false, {}));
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
  return {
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
      {"yaml",
       "data:\n  train: &t [a, \"b\"]\n  valid: *t\n  columns: {a: 2}\n  sparse: {a: {size: 3}, b: {table: a}} # c\n"
       "  dense:\n    price: &number\n      transform: log1p\n    weight:\n      <<: *number\n",
       check_yaml},
      {"words", "\xef\xbb\xbf: section\r\na b\tc d\n", check_words},
      {"log", "\x1b[31mCUDA error(35), CUBLAS_STATUS_ALLOC_FAILED, nccl invalid usage", check_log}};
}

}  // namespace rectool::test
