#include "cli/job/vectors.h"

#include <set>

#include "cli/job/job_data.h"
#include "cli/job/runtime.h"
#include "core/checkpoint/tensors.h"

namespace rectool {
namespace {

// All but one hash in 2,000 is above this, and most ids are below.
constexpr Key kLargestPlainId = Key{1} << 53;

using KeyNames = std::vector<std::pair<Key, std::string>>;

size_t choose_table(const Job& job, const std::optional<std::string>& name) {
  const Graph& graph = *job.model.graph;
  // A table of pairs has no values to name its vectors by.
  const std::vector<TableLayout> tables(graph.layout.tables.begin(),
                                        graph.layout.tables.end() - std::ssize(graph.pair_sets));
  const Names names = names_of(tables);
  if (tables.empty()) throw ConfigError("the model has no table, as it has no sparse slot");
  if (!name) {
    if (tables.size() == 1 || job.word2vec) return 0;
    throw ConfigError("the model has {}\n  choose one of {} with --table", count_of(tables.size(), "table"),
                      list_names(names));
  }
  if (const std::optional<size_t> table = find_named(tables, *name)) return *table;
  const std::vector<SparseSlot>& slots = job.data.schema.sparse;
  if (const std::optional<size_t> slot = find_named(slots, *name)) return slots[*slot].table;
  throw ConfigError("--table: the model has no table {}{}\n  it has {}", quote(*name), suggestion(*name, names),
                    list_names(names));
}

const TableSegment& choose_layer(const TableLayout& table, const std::optional<std::string>& name) {
  if (!name) return *std::ranges::max_element(table.segments, {}, &TableSegment::dim);
  if (const std::optional<size_t> layer = find_named(table.segments, *name)) return table.segments[*layer];
  throw ConfigError("--layer: table {} has no layer {}\n  it has {}", quote(table.name), quote(*name),
                    list_names(names_of(table.segments)));
}

KeyNames name_by_words(const SafetensorsReader& tensors) {
  KeyNames names;
  for (std::string& word : read_words(tensors).words) names.emplace_back(key_of(word), std::move(word));
  return names;
}

std::set<std::pair<Key, std::string>> raw_values_in(const std::vector<Path>& patterns, const Job& job, size_t table,
                                                    Log& log) {
  std::set<std::pair<Key, std::string>> found;
  ThreadPool pool(thread_count(job));
  const DatasetPtr data = open_other_data(patterns, job, {.labelled = false, .keep_raw_values = true}, log);
  for (BatchStream batches(data, {.batch_size = job.train.batch_size}, pool); !batches.done();) {
    const Batch batch = batches.next();
    for (const RawValue& spelling : batch->raw_values) {
      if (job.data.schema.sparse[spelling.slot].table == table) found.emplace(spelling.key, spelling.text);
    }
  }
  return found;
}

std::optional<uint64_t> buckets_of(const Job& job, size_t table) {
  return std::ranges::find(job.data.schema.sparse, table, &SparseSlot::table)->buckets;
}

std::string name_by_number(Key key, bool is_bucket) { return (is_bucket ? "bucket_" : "") + std::to_string(key); }

// A bucket has the names of all the values that share it.
KeyNames name_by_data(const std::vector<Key>& keys, const std::vector<Path>& patterns, const Job& job, size_t table,
                      Log& log) {
  std::set<std::pair<Key, std::string>> known;
  if (!patterns.empty()) known = raw_values_in(patterns, job, table, log);
  const bool buckets = buckets_of(job, table).has_value();
  KeyNames names;
  uint64_t nameless = 0;
  for (const Key key : keys) {
    const size_t before = names.size();
    for (auto name = known.lower_bound({key, ""}); name != known.end() && name->first == key; ++name)
      names.push_back(*name);
    if (names.size() > before) continue;
    names.emplace_back(key, name_by_number(key, buckets));
    nameless += buckets || key > kLargestPlainId ? 1 : 0;
  }
  if (nameless > 0) {
    log.warn("unnamed_keys",
             "{} of {} seem to be hashes, and are named by their numbers; give {}the training data with --data",
             with_commas(nameless), count_of(keys.size(), "key"), patterns.empty() ? "" : "all ");
  }
  return names;
}

// Gives the name that a value's row has if the value itself was not seen.
std::string name_of_key(const Job& job, const TableChoice& choice, const std::string& value) {
  if (job.word2vec) return value;
  const Schema& schema = job.data.schema;
  const SparseSlot& slot = *std::ranges::find(schema.sparse, choose_table(job, choice.table), &SparseSlot::table);
  std::string scratch;
  const std::string_view canonical = schema.spelling.canonical(value, slot.is_boolean, scratch).value_or(value);
  return name_by_number(slot.key_for(canonical), slot.buckets.has_value());
}

VectorResult::Neighbours find_neighbours(const NamedVectors& vectors, const std::string& word,
                                         const std::string& key_name, size_t count) {
  auto found = std::ranges::find(vectors.names, word);
  if (found == vectors.names.end()) found = std::ranges::find(vectors.names, key_name);
  if (found == vectors.names.end()) {
    throw ConfigError("--similar: {} is not among the model's {}{}", quote(word),
                      count_of(vectors.names.size(), "word"), suggestion(word, vectors.names));
  }
  VectorResult::Neighbours neighbours{word};
  for (const Neighbour& each : nearest(vectors, found - vectors.names.begin(), count))
    neighbours.cosines.emplace_back(each.name, each.cosine);
  return neighbours;
}

}  // namespace

NamedVectors load_vectors(const SavedModel& model, const TableChoice& choice, Log& log) {
  const std::vector<Path>& data = model.request.data;
  const Job& job = model.job;
  if (job.word2vec && !data.empty()) throw ConfigError("--data: does not apply to word2vec, whose run has its words");
  const size_t index = choose_table(job, choice.table);
  const TableLayout& table = job.model.graph->layout.tables[index];
  const TableSegment& layer = choose_layer(table, choice.layer);
  const ModelFiles tensors = model.checkpoint.open_model();
  const RowBlock rows = read_weights(tensors, table);
  KeyNames names = job.word2vec ? name_by_words(tensors.rest) : name_by_data(rows.keys, data, job, index, log);

  NamedVectors vectors{.dim = layer.dim};
  vectors.values.reserve(names.size() * layer.dim);
  for (auto& [key, name] : names) {
    const auto found = std::ranges::lower_bound(rows.keys, key);
    if (found == rows.keys.end() || *found != key) {
      throw IoError("{} is damaged: {} has no row", shown(model.checkpoint.directory()), quote(name));
    }
    const float* values = &rows.values[(found - rows.keys.begin()) * table.width() + layer.column];
    vectors.values.insert(vectors.values.end(), values, values + layer.dim);
    vectors.names.push_back(std::move(name));
  }
  log.info("loaded {}: {} of dimension {}, from layer {} of table {}", shown(model.checkpoint.directory()),
           count_of(vectors.names.size(), "vector"), layer.dim, quote(layer.name), quote(table.name));
  return vectors;
}

VectorResult evaluate_vectors(const SavedModel& model, VectorQuery query, Log& log) {
  const std::vector<Path>& paddlerec_data = model.request.config.paddlerec_test_data;
  if (!query.questions && query.similar.empty()) {
    if (paddlerec_data.empty())
      throw ConfigError("word2vec has no labels to be measured by\n  give --questions FILE or --similar WORD");
    query.questions = paddlerec_data.front();
    query.scoring = Scoring::kPaddle;
  }
  if (query.commonest == 0U || query.top == 0) throw ConfigError("--commonest and --top: expected 1 or more");
  const auto sections = query.questions ? read_questions(*query.questions) : std::vector<QuestionSection>();
  const NamedVectors vectors = load_vectors(model, query, log);

  VectorResult result{model.checkpoint.directory(), query.scoring};
  if (query.questions) {
    ThreadPool pool(thread_count(model.job));
    // Only word2vec knows which words are common.
    const std::optional<size_t> commonest = model.job.word2vec ? query.commonest : query.commonest.value_or(SIZE_MAX);
    result.analogies = score_analogies(vectors, sections, query.scoring, commonest, *make_backend(pool));
  }
  for (const std::string& word : query.similar)
    result.similar.push_back(find_neighbours(vectors, word, name_of_key(model.job, query, word), query.top));
  return result;
}

}  // namespace rectool
