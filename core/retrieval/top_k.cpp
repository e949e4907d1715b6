#include "core/retrieval/top_k.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/model/host_backend.h"
#include "kernels/random.h"

namespace rectool {
namespace {

// A block of scores stays in a core's own cache, and has enough rows to pay for packing its items.
constexpr size_t kBlockQueries = 384;
constexpr size_t kBlockItems = 256;
constexpr size_t kScoresPerTest = 32;

bool is_better(const Hit& a, const Hit& b) {
  return a.score != b.score ? a.score > b.score : mix(~uint64_t{a.item}) < mix(~uint64_t{b.item});
}

// It has no branch, so that the compiler vectorizes it.
bool any_reaches(const float* scores, float least) {
  int found = 0;
  for (size_t i = 0; i < kScoresPerTest; ++i) found |= static_cast<int>(scores[i] >= least);
  return found != 0;
}

void search_some(const TopK& search, size_t first_query, std::span<Hits> results) {
  ThreadPool this_thread(1);
  const std::unique_ptr<Backend> backend = make_backend(this_thread);
  std::vector<BestItems> best;
  for (size_t query = first_query; query < first_query + results.size(); ++query)
    best.emplace_back(search.count, search.adjustments_of ? search.adjustments_of(query) : std::vector<Adjustment>());

  constexpr size_t kStride = kBlockItems + 16;
  Buffer<float> block;
  block.reserve(*backend, results.size() * kStride);
  for (size_t first = 0; first < search.items.rows; first += kBlockItems) {
    const Matrix scores{block.data(), results.size(), std::min(kBlockItems, search.items.rows - first), kStride};
    backend->gemm({.a = search.queries.row_range(first_query, scores.rows),
                   .b = search.items.row_range(first, scores.cols),
                   .out = assign(scores),
                   .transpose_b = true,
                   .bias = search.item_biases != nullptr ? search.item_biases + first : nullptr});
    for (size_t row = 0; row < scores.rows; ++row) best[row].add(first, {scores.row(row), scores.cols});
  }
  std::ranges::transform(best, results.begin(), &BestItems::take);
}

}  // namespace

BestItems::BestItems(size_t count, std::vector<Adjustment> adjustments)
    : count_(count), adjustments_(std::move(adjustments)) {
  std::ranges::sort(adjustments_, std::greater(), &Adjustment::item);
}

void BestItems::add(size_t first, std::span<float> scores) {
  for (; !adjustments_.empty() && adjustments_.back().item < first + scores.size(); adjustments_.pop_back())
    scores[adjustments_.back().item - first] += adjustments_.back().bonus;
  for (size_t start = 0; start < scores.size(); start += kScoresPerTest) {
    const size_t end = std::min(start + kScoresPerTest, scores.size());
    if (end - start == kScoresPerTest && !any_reaches(&scores[start], least_)) continue;
    for (size_t i = start; i < end; ++i) {
      if (scores[i] >= least_) consider({static_cast<uint32_t>(first + i), scores[i]});
    }
  }
}

void BestItems::consider(Hit hit) {
  if (heap_.size() == count_) {
    if (count_ == 0 || !is_better(hit, heap_.front())) return;
    std::ranges::pop_heap(heap_, is_better);
    heap_.pop_back();
  }
  heap_.push_back(hit);
  std::ranges::push_heap(heap_, is_better);
  if (heap_.size() == count_) least_ = heap_.front().score;
}

Hits BestItems::take() {
  std::ranges::sort_heap(heap_, is_better);
  return std::move(heap_);
}

std::vector<Hits> find_top_k(const TopK& search, ThreadPool& pool) {
  std::vector<Hits> results(search.queries.rows);
  const size_t tasks = std::min(results.size(), round_up(ceil_div(results.size(), kBlockQueries), pool.size()));
  pool.parallel_for(tasks, [&](size_t task) {
    const size_t first = results.size() * task / tasks;
    search_some(search, first, std::span(results).subspan(first, results.size() * (task + 1) / tasks - first));
  });
  return results;
}

std::vector<float> unit_rows(ConstMatrix vectors) {
  std::vector<float> units;
  units.reserve(vectors.rows * vectors.cols);
  for (size_t r = 0; r < vectors.rows; ++r) {
    const std::span<const float> row(vectors.row(r), vectors.cols);
    const double length = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
    for (const float value : row) units.push_back(length > 0 ? static_cast<float>(value / length) : 0);
  }
  return units;
}

}  // namespace rectool
