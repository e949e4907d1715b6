#include <cmath>

#include "kernels/reference/reference_backend.h"
#include "tests/support/backends.h"
#include "tests/support/catch.h"

namespace rectool::test {
namespace {

struct Windows {
  std::vector<uint32_t> words;
  std::vector<SkipGram::Reach> reaches;
  std::vector<uint32_t> noise;
  size_t strand_length = SIZE_MAX;
};

// The first half of `rows` are the inputs.
double train(Backend& backend, const Windows& windows, Matrix rows, float first_rate, float last_rate) {
  std::vector<float*> addresses;
  for (size_t row = 0; row < rows.rows; ++row) addresses.push_back(rows.row(row));
  const size_t count = windows.words.size();
  return backend.skip_gram({rows.cols, windows.noise.size() / std::min(count, windows.strand_length), 12, count,
                            windows.words.data(), windows.reaches.data(), windows.noise.data(), addresses.data(),
                            &addresses[rows.rows / 2], first_rate, last_rate, rows.rows / 2, windows.strand_length});
}

// Few words, so that windows repeat contexts and negatives, and draw their own centre.
void train_at_random(Backend& backend, Arena& arena, size_t count, size_t dim, float rate) {
  Random& random = arena.random;
  const size_t vocabulary = 2 + random.below(rate == 0 ? 400 : 40);
  const size_t negatives = 1 + random.below(13);
  const size_t window = 1 + random.below(12);
  Windows windows;
  for (size_t at = 0; at < count; ++at) {
    windows.words.push_back(random.below(vocabulary));
    windows.reaches.push_back({static_cast<uint8_t>(random.below(1 + std::min(window, at))),
                               static_cast<uint8_t>(random.below(1 + std::min(window, count - 1 - at)))});
    for (size_t i = 0; i < negatives; ++i) windows.noise.push_back(random.below(vocabulary));
  }
  const Matrix rows = arena.matrix(2 * vocabulary, dim, 2 / std::sqrt(static_cast<float>(dim)));
  arena.place(std::vector{static_cast<float>(train(backend, windows, rows, rate, rate / 4))});
}

TEST_CASE("skip_gram") {
  // So few windows are one thread's, and race with none.
  check_against_reference(
      [](Backend& backend, Arena& arena) { train_at_random(backend, arena, arena.size(40), arena.size(512), 0.02F); },
      1e-4);
}

TEST_CASE("skip_gram's threads take every window once") {
  check_against_reference(
      [](Backend& backend, Arena& arena) { train_at_random(backend, arena, arena.size(600), 2, 0); });
}

// A backend may work on copies of a place's negatives, so here no two are the same, and none is a centre. At a rate of
// 0, the order of the windows does not matter either, and threads may share them.
TEST_CASE("skip_gram's strands share their negatives") {
  check_against_reference(
      [](Backend& backend, Arena& arena) {
        constexpr size_t kCentres = 10;
        constexpr size_t kNegatives = 15;
        Random& random = arena.random;
        const bool is_long = arena.coin();
        const size_t count = is_long ? arena.size(600) : arena.size(40);
        const size_t negatives = 1 + random.below(kNegatives);
        Windows windows{.strand_length = ceil_div(count, 1 + random.below(8))};
        for (size_t at = 0; at < count; ++at) {
          windows.words.push_back(random.below(kCentres));
          windows.reaches.push_back(
              {static_cast<uint8_t>(std::min<size_t>(3, at)), static_cast<uint8_t>(at + 1 < count)});
        }
        for (size_t i = 0; i < windows.strand_length * negatives; ++i)
          windows.noise.push_back(kCentres + i % kNegatives);
        // A GPU takes one strand after another, which changes the result by about the square of the rate.
        const float rate = is_long ? 0 : 0.0005F;
        const size_t dim = is_long ? 2 : arena.size(300);
        const Matrix rows = arena.matrix(2 * (kCentres + kNegatives), dim, 2 / std::sqrt(static_cast<float>(dim)));
        arena.place(std::vector{static_cast<float>(train(backend, windows, rows, rate, rate))});
      },
      1e-4);
}

template <class Test>
void with_reference_too(const Test& test) {
  ReferenceBackend reference;
  test(reference);
  for_each_backend([&](Backend& backend, Backend& /*twin*/) { test(backend); });
}

// Word 1 is a centre with context 0 and negative 0. The values are in(0), in(1), out(0), out(1).
double train_one_pair(Backend& backend, std::vector<float>& values) {
  Arena arena(backend, 0);
  const double loss = train(backend, {{0, 1}, {{0, 0}, {1, 0}}, {1, 0}}, packed(arena.place(values), 4, 1), 0.1F, 0.1F);
  values = arena.contents();
  return loss;
}

TEST_CASE("skip_gram takes the step of the paper") {
  with_reference_too([](Backend& backend) {
    std::vector<float> values{2, 7, -1, 0.5F};
    const double pull = 0.1 / (1 + std::exp(1.0));   // the centre scores 1
    const double push = -0.1 / (1 + std::exp(2.0));  // the negative scores -2
    CHECK(train_one_pair(backend, values) == Approx(std::log1p(std::exp(-1.0)) + std::log1p(std::exp(-2.0))));
    CHECK(values[0] == Approx(2 + 0.5 * pull - push));
    CHECK(values[1] == 7);
    CHECK(values[2] == Approx(-1 + 2 * push));
    CHECK(values[3] == Approx(0.5 + 2 * pull));
  });
}

TEST_CASE("skip_gram's loss shows a row that is not finite, and is exact for a huge score") {
  with_reference_too([](Backend& backend) {
    for (const float bad : {NAN, INFINITY}) {
      std::vector<float> values{bad, 0, 1, 1};
      CHECK_FALSE(std::isfinite(train_one_pair(backend, values)));
    }
    std::vector<float> values{1e10F, 0, 1, 1};
    CHECK(train_one_pair(backend, values) == Approx(1e10));
  });
}

TEST_CASE("skip_gram's loss is not a float's: a small term counts beside 2^27") {
  with_reference_too([](Backend& backend) {
    // The first pair's negative scores 2^27. All other scores are 0, and with a rate of 0 they stay so.
    constexpr size_t kSmall = 1000;
    Windows windows{std::vector<uint32_t>(kSmall + 2, 0), std::vector<SkipGram::Reach>(kSmall + 2, {1, 0}),
                    std::vector<uint32_t>(kSmall + 2, 2)};
    windows.words[0] = 1;
    windows.reaches[0] = {};
    Arena arena(backend, 0);
    const Matrix rows = packed(arena.place(std::vector<float>{0, 0x1p27F, 0, 0, 0, 1}), 6, 1);
    CHECK(train(backend, windows, rows, 0, 0) - 0x1p27 == Approx(2 * kSmall * std::log(2.0)).margin(1));
  });
}

}  // namespace
}  // namespace rectool::test
