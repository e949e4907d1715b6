#include <cmath>

#include "kernels/cpu/cpu_backend.h"
#include "kernels/reference/reference_backend.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

// Few words, so that windows repeat contexts and negatives, and draw their own centre.
class Windows {
 public:
  explicit Windows(uint64_t seed) {
    Random random(seed);
    const size_t vocabulary = 2 + random.below(40);
    op_ = {.dim = 1 + random.below(seed % 4 == 0 ? 310 : 40),
           .negatives = 1 + random.below(13),
           .window = 1 + random.below(12),
           .count = 1 + random.below(seed % 4 == 1 ? 600 : 30),
           .first_rate = 0.02F,
           .last_rate = 0.005F};
    values = random_floats(2 * vocabulary * op_.dim, random, 2 / std::sqrt(static_cast<float>(op_.dim)));
    for (size_t at = 0; at < op_.count; ++at) {
      words_.push_back(random.below(vocabulary));
      reaches_.push_back({static_cast<uint8_t>(random.below(1 + std::min(op_.window, at))),
                          static_cast<uint8_t>(random.below(1 + std::min(op_.window, op_.count - 1 - at)))});
      for (size_t i = 0; i < op_.negatives; ++i) noise_.push_back(random.below(vocabulary));
    }
  }

  double train(Backend& backend) {
    std::vector<float*> rows;
    for (size_t first = 0; first < values.size(); first += op_.dim) rows.push_back(&values[first]);
    SkipGram op = op_;
    op.words = words_.data();
    op.reaches = reaches_.data();
    op.noise = noise_.data();
    op.inputs = rows.data();
    op.outputs = rows.data() + rows.size() / 2;
    return backend.skip_gram(op);
  }

  std::vector<float> values;

 private:
  SkipGram op_;
  std::vector<uint32_t> words_;
  std::vector<SkipGram::Reach> reaches_;
  std::vector<uint32_t> noise_;
};

template <class Check>
void for_each_backend(const Check& check) {
  ThreadPool pool(1);
  ReferenceBackend reference;
  check(reference);
  for (const InstructionSet& isa : instruction_sets()) {
    CAPTURE(isa.name);
    if (isa.supported) check(*make_cpu_backend(pool, isa));
  }
}

TEST_CASE("skip_gram matches the reference") {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    CAPTURE(seed);
    Windows expected(seed);
    ReferenceBackend reference;
    const double loss = expected.train(reference);
    for_each_backend([&](Backend& backend) {
      Windows actual(seed);
      CHECK(actual.train(backend) == Approx(loss).epsilon(1e-5));
      CHECK(distance(actual.values, expected.values) < 1e-4);
    });
  }
}

// Words 0 and 1, of which 1 is a centre with context 0 and negative 0. The rows are in(0), in(1), out(0), out(1).
double train_one_pair(Backend& backend, std::array<float, 4>& values) {
  const std::array<uint32_t, 2> words{0, 1};
  const std::array<SkipGram::Reach, 2> reaches{{{0, 0}, {1, 0}}};
  const std::array<uint32_t, 2> noise{1, 0};
  const std::array<float*, 4> rows{values.data(), &values[1], &values[2], &values[3]};
  return backend.skip_gram({1, 1, 1, 2, words.data(), reaches.data(), noise.data(), rows.data(), &rows[2], 0.1F, 0.1F});
}

TEST_CASE("skip_gram takes the step of the paper") {
  for_each_backend([](Backend& backend) {
    std::array<float, 4> values{2, 7, -1, 0.5F};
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
  for_each_backend([](Backend& backend) {
    for (const float bad : {NAN, INFINITY}) {
      std::array<float, 4> values{bad, 0, 1, 1};
      CHECK_FALSE(std::isfinite(train_one_pair(backend, values)));
    }
    std::array<float, 4> values{1e10F, 0, 1, 1};
    CHECK(train_one_pair(backend, values) == Approx(1e10));
  });
}

TEST_CASE("skip_gram's loss is not a float's: a small term counts beside 2^27") {
  for_each_backend([](Backend& backend) {
    // The first window's negative scores 2^27. All other scores are 0, and with a rate of 0 they stay so.
    constexpr size_t kCount = 1001;
    std::array<float, 6> values{0, 0x1p27F, 0, 0, 0, 1};
    std::vector<float*> rows;
    for (float& value : values) rows.push_back(&value);
    std::vector<uint32_t> words(kCount + 1, 0);
    words[0] = 1;
    std::vector<SkipGram::Reach> reaches(kCount + 1, {1, 0});
    reaches[0] = {};
    const std::vector<uint32_t> noise(kCount + 1, 2);
    const double loss =
        backend.skip_gram({1, 1, 1, words.size(), words.data(), reaches.data(), noise.data(), rows.data(), &rows[3]});
    CHECK(loss - 0x1p27 == Approx(2 * (kCount - 1) * std::log(2.0)).margin(1));
  });
}

}  // namespace
}  // namespace rectool::test
