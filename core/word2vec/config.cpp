#include "core/word2vec/config.h"
#include "core/model/model_keys.h"

namespace rectool {
namespace {

constexpr std::string_view kSubject = "word2vec";
constexpr size_t kMaxDim = 1 << 16;
constexpr size_t kMaxWindow = 255;  // SkipGram::Reach
constexpr size_t kMaxNegatives = 1000;

CorpusConfig read_corpus(Section data) {
  data.require("train", "name the text with --data PATH, or give a config with -c FILE");
  CorpusConfig corpus{data.paths("train"), data.path("word_counts"), data.path("word_ids")};
  const size_t format = data.choose("format", {"text", "ids"}, corpus.has_ids() ? "ids" : "text");
  if (format == 0 && corpus.has_ids()) data.fail("format", "a dictionary applies only to the ids format");
  if (format == 1 && !corpus.has_ids()) {
    data.fail("format", "ids need a dictionary\n  set data.word_counts or data.word_ids; or read them as text");
  }
  if (const std::optional<std::string> delimiter = data.text("delimiter")) {
    if (delimiter->size() != 1 || delimiter->front() == '\n' || delimiter->front() == '\r') {
      data.fail("delimiter", "expected one character, such as \",\", found {}", quote(*delimiter));
    }
    corpus.delimiter = delimiter->front();
  }
  corpus.shuffle = data.flag("shuffle", true);
  data.finish(kSubject);
  return corpus;
}

// The defaults are gensim's. Paddle's ids are already counted and subsampled.
void read_model(Section model, Word2vecConfig& config) {
  const bool prepared = config.corpus.has_ids();
  model.text("type");
  config.dim = model.count("embedding_dim", 100, {1, kMaxDim});
  config.window = model.count("window", 5, {1, kMaxWindow});
  config.negatives = model.count("negatives", 5, {1, kMaxNegatives});
  config.subsample = model.number("subsample", prepared ? 0 : 1e-3, kFraction);
  config.min_count = model.count("min_count", prepared ? 1 : 5, {1});
  model.finish(kSubject, "type", kModelKeys);
}

TrainConfig read_train(Section train, Word2vecConfig& word2vec) {
  TrainConfig config{.epochs = train.count("epochs", 5, {1}), .max_steps = train.count("max_steps", {1})};
  word2vec.block_words = train.count("batch_size", {2, kMaxBatchSize});
  Section optimizer = train.typed_section("optimizer");
  optimizer.choose("type", {"sgd"}, "sgd");
  word2vec.lr = optimizer.number("lr", 0.025, kPositive);
  optimizer.finish(kSubject);
  config.optimizers.sparse.lr = 1;  // what reaches a store is a change, with the rate in it
  config.schedule = read_schedule(train.typed_section("schedule"), "linear", std::nullopt);
  if (config.schedule.kind == Schedule::Kind::kPlateau) {
    train.fail("schedule", "word2vec has no validation to stall; use linear, exponential or constant");
  }
  read_running_keys(train, config);
  if (config.gpu && word2vec.dim > kWidestGpuVector)
    train.fail("device", "on a GPU, word2vec's embedding_dim is at most {}", kWidestGpuVector);
  train.finish(kSubject);
  return config;
}

ClusterConfig read_cluster(Section& root) {
  Section cluster = root.section("cluster");
  ClusterConfig config = read_cluster_config(cluster, "geo");
  if (config.mode == ClusterMode::kSync) cluster.fail("mode", "word2vec's workers race, so it has only async and geo");
  if (config.mode != ClusterMode::kGeo) return config;
  if (!config.is_pace_given) config.geo_step = 1;
  // A block is long, and a stop or a report waits for all those that a worker is ahead.
  config.max_lead = std::min(config.max_lead, config.geo_step);
  return config;
}

}  // namespace

Layout Word2vecConfig::layout() const {
  const Initializer small{.bound = 1 / static_cast<float>(dim)};
  return {.tables = {{"input", {{"input", 0, dim, small}}}, {"output", {{"output", 0, dim, {}}}}}};
}

ScopeRules word2vec_scopes() {
  static constexpr auto kRules = std::to_array<ScopeRule>({
      {"data.word_counts", kLocationScope},
      {"data.word_ids", kLocationScope},
  });
  return kRules;
}

Word2vecConfig read_word2vec_config(Section& root, TrainConfig& train, ClusterConfig& cluster) {
  Word2vecConfig config{read_corpus(root.section("data"))};
  read_model(root.section("model"), config);
  train = read_train(root.section("train"), config);
  cluster = read_cluster(root);
  return config;
}

}  // namespace rectool
