#include "core/retrieval/top_k.h"

#include <numeric>

#include "kernels/random.h"
#include "tests/support/catch.h"

namespace rectool::test {
namespace {

// Small whole numbers multiply exactly, and give many ties.
std::vector<float> whole_numbers(size_t count, Random& random) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random.below(7)) - 3;
  return values;
}

}  // namespace

TEST_CASE("top-k equals a full sort, with any threads") {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    Random random(seed);
    const size_t dim = 1 + random.below(9);
    const size_t queries = 1 + random.below(seed == 0 ? 900 : 20);
    const size_t items = 1 + random.below(seed == 0 ? 50 : 700);
    const std::vector<float> a = whole_numbers(queries * dim, random);
    const std::vector<float> b = whole_numbers(items * dim, random);
    std::vector<float> biases = whole_numbers(items, random);
    std::ranges::replace(biases, 3.0F, kExcluded);
    const auto adjustments_of = [&](size_t query) {
      return std::vector<Adjustment>{{static_cast<uint32_t>(query * 7 % items), 100},
                                     {static_cast<uint32_t>(query % items), kExcluded}};
    };
    const TopK search{packed(a.data(), queries, dim), packed(b.data(), items, dim),
                      seed == 1 ? items + 5 : 1 + random.below(40), biases.data(), adjustments_of};
    ThreadPool one(1);
    ThreadPool three(3);
    const std::vector<Hits> found = find_top_k(search, one);
    const std::vector<Hits> again = find_top_k(search, three);
    for (size_t query = 0; query < queries; ++query) {
      std::vector<float> scores = biases;
      for (size_t item = 0; item < items; ++item)
        scores[item] =
            std::inner_product(search.items.row(item), search.items.row(item + 1), &a[query * dim], scores[item]);
      for (const Adjustment& each : adjustments_of(query)) scores[each.item] += each.bonus;
      std::vector<float> best = scores;
      std::erase(best, kExcluded);
      std::ranges::sort(best, std::greater());
      best.resize(std::min(best.size(), search.count));
      REQUIRE(std::ranges::equal(found[query], best, {}, &Hit::score));
      REQUIRE(std::ranges::all_of(found[query], [&](const Hit& hit) { return scores[hit.item] == hit.score; }));
      REQUIRE(std::ranges::equal(found[query], again[query], {}, &Hit::item, &Hit::item));
    }
  }
}

TEST_CASE("equal scores favour neither the first items nor the last") {
  std::vector<float> scores(10'000);
  BestItems best(1000, {});
  best.add(0, scores);
  const Hits hits = best.take();
  CHECK(std::ranges::count_if(hits, [](const Hit& hit) { return hit.item < 1000; }) == Approx(100).margin(35));
  CHECK(std::ranges::count_if(hits, [](const Hit& hit) { return hit.item >= 9000; }) == Approx(100).margin(35));
}

}  // namespace rectool::test
