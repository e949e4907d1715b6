#include "core/word2vec/word_learner.h"

#include <cmath>

#include "core/base/machine.h"

namespace rectool {
namespace {

// The commonest rows get only the mean of the workers' progress in a round, so more workers need more rounds.
constexpr size_t kRoundsPerWorker = 32;
constexpr size_t kMaxRoundsPerEpoch = 512;
constexpr size_t kSmallestRound = 10'000;
constexpr size_t kSmallestBlock = 1000;
constexpr size_t kLargestBlock = 500'000;
// A loss this many times that of a model that knows nothing is a divergence that has not overflowed yet.
constexpr double kWorstLoss = 10;
constexpr double kFewKept = 0.1;

size_t default_block_words(uint64_t words, size_t workers) {
  const size_t rounds = std::min(kRoundsPerWorker * workers, kMaxRoundsPerEpoch);
  return std::clamp(std::max(words / rounds, kSmallestRound) / workers, kSmallestBlock, kLargestBlock);
}

}  // namespace

WordLearner::WordLearner(const RunContext& context, const Corpus& corpus, const Word2vecConfig& config,
                         const TrainConfig& train)
    : context_(context),
      corpus_(corpus),
      config_(config),
      schedule_(train.schedule),
      seed_(train.seed),
      shares_text_(context.cluster.data_split == DataSplit::kRows),
      block_words_(config.block_words.value_or(default_block_words(corpus.job_size(), context.group.size()))),
      planner_(corpus, config, context.backend.skip_gram_strands(), context.pool) {
  if (!schedule_.steps)
    schedule_.steps = corpus.job_size() * (schedule_.kind == Schedule::Kind::kLinear ? *train.epochs : 1);
  if (planner_.share_kept() < kFewKept) {
    context.log.warn("heavy_subsampling",
                     "subsampling keeps only {:.1f}% of the words; with a small vocabulary, raise model.subsample or "
                     "set it to 0",
                     100 * planner_.share_kept());
  }

  const Names& words = corpus.vocabulary()->words;
  const size_t copies = context.cluster.mode == ClusterMode::kSync && context.store.rows_are_stable() ? 1 : 2;
  require_memory(
      static_cast<double>(sizeof(float)) * (2.0 * static_cast<double>(copies * words.size() * config.dim) +
                                            static_cast<double>(block_words_ * (3 + config.negatives))),
      fmt::format("a vocabulary of {} in {}", count_of(words.size(), "word"), count_of(config.dim, "dimension")),
      "raise model.min_count, or lower model.embedding_dim or train.batch_size");
  for (const std::string& word : words) keys_.push_back(key_of(word));
  rows_.fill(std::vector<float*>(words.size()));
  context.store.create_rows({keys_, keys_}, planner_.row_frequencies());
  if (context.store.rows_are_stable()) borrow_rows({std::vector(words.size(), true), std::vector(words.size(), true)});
}

std::string WordLearner::describe_step() const {
  return fmt::format("each takes blocks of {}", count_of(block_words_, "word"));
}

void WordLearner::start_epoch(uint64_t epoch, uint64_t position) {
  epoch_ = epoch;
  position_ = position;
  planner_.start_epoch(substream(substream(seed_, epoch), shares_text_ ? 0 : context_.group.rank()));
}

void WordLearner::borrow_rows(const std::array<std::vector<bool>, 2>& used) {
  KeySets keys(used.size());
  for (size_t table = 0; table < used.size(); ++table) {
    for (size_t word = 0; word < keys_.size(); ++word) {
      if (used[table][word]) keys[table].push_back(keys_[word]);
    }
  }
  auto row = context_.store.borrow_rows(keys).begin();
  for (size_t table = 0; table < used.size(); ++table) {
    for (size_t word = 0; word < keys_.size(); ++word) {
      if (used[table][word]) rows_[table][word] = *row++;
    }
  }
}

void WordLearner::borrow_for(const WordBlock& block) {
  std::array<std::vector<bool>, 2> used;
  used[kInputTable].resize(keys_.size());
  for (const uint32_t word : block.words) used[kInputTable][word] = true;
  used[kOutputTable] = used[kInputTable];
  for (const uint32_t word : block.noise) used[kOutputTable][word] = true;
  borrow_rows(used);
}

float WordLearner::rate_at(uint64_t position) const {
  const auto words =
      static_cast<uint64_t>(__uint128_t{position} * corpus_.job_size() / std::max<uint64_t>(corpus_.size(), 1));
  return static_cast<float>(config_.lr * schedule_.at(1 + epoch_ * corpus_.job_size() + words, 0));
}

StepResult WordLearner::step(uint64_t number, const TrainState& state, StageClock& clock) {
  clock.enter(Stage::kRead);
  const size_t readers = shares_text_ ? context_.group.size() : 1;
  const size_t reader = shares_text_ ? context_.group.rank() : 0;
  const uint64_t start = position_;
  const uint64_t round = std::min<uint64_t>(block_words_ * readers, corpus_.size() - start);
  const uint64_t first = start + round * reader / readers;
  const uint64_t end = start + round * (reader + 1) / readers;
  const WordBlock& block = planner_.plan(first, end);
  position_ += round;
  words_kept_ += block.words.size();

  clock.enter(Stage::kPull);
  if (!context_.store.rows_are_stable()) borrow_for(block);

  clock.enter(Stage::kForward);
  const double loss = context_.backend.skip_gram({.dim = config_.dim,
                                                  .negatives = config_.negatives,
                                                  .window = config_.window,
                                                  .count = block.words.size(),
                                                  .words = block.words.data(),
                                                  .reaches = block.reaches.data(),
                                                  .noise = block.noise.data(),
                                                  .inputs = rows_[kInputTable].data(),
                                                  .outputs = rows_[kOutputTable].data(),
                                                  .first_rate = rate_at(start),
                                                  .last_rate = rate_at(position_),
                                                  .vocabulary = keys_.size(),
                                                  .strand_length = block.strand_length});
  outputs_ = {.rows = end - first, .loss = loss, .weight = static_cast<double>(block.pairs)};
  require_valid(number);

  clock.enter(Stage::kPush);
  // The workers must agree on this, and only the job's count of words is the same for those with their own files.
  const uint64_t round_words = std::min<uint64_t>(block_words_ * context_.group.size(), corpus_.job_size());
  context_.store.commit_rows(config_.lr * schedule_.at(1 + state.rows_trained, 0) * static_cast<double>(round_words));
  return {.outputs = outputs_,
          .position = position_,
          .progress = corpus_.size() == 0 ? 1 : static_cast<double>(position_) / static_cast<double>(corpus_.size()),
          .more_rows = position_ < corpus_.size()};
}

void WordLearner::require_valid(uint64_t step) const {
  const double ignorant = static_cast<double>(1 + config_.negatives) * std::numbers::ln2;
  if (outputs_.loss <= kWorstLoss * ignorant * outputs_.weight) return;
  throw DivergenceError(
      "training diverged at step {}: the loss is {}, where it starts at {:.2f}, and that step is not saved\n  lower "
      "train.optimizer.lr from {:g}",
      step, std::isfinite(outputs_.loss) ? fmt::format("{:.3g}", outputs_.loss / outputs_.weight) : "not finite",
      ignorant, config_.lr);
}

std::string WordLearner::explain_empty_epoch(const EpochTotals& totals) const {
  return fmt::format(
      "{}: nothing to train on: of {}, no two that were kept are on one line\n  put a whole sentence or sequence on "
      "each line, lower model.min_count, or set model.subsample to 0",
      shown(files().front()), count_of(totals.trained, "word"));
}

}  // namespace rectool
