#include <fmt/format.h>

#include <cmath>
#include <set>

#include "core/data/files/listing.h"
#include "core/word2vec/block_planner.h"
#include "core/word2vec/word_reader.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

// Gives each word, and a line break before the first of each line.
std::string tokenised(const DataFile& file, size_t threads) {
  ThreadPool pool(threads);
  WordCounts counts;
  std::string text;
  tokenise(file, {.delimiter = ','}, pool, counts, [&](std::span<const uint32_t> numbers) {
    for (const uint32_t number : numbers)
      text += ((number & kLineStart) != 0 ? "\n" : " ") + counts.word(number & ~kLineStart);
  });
  return text;
}

TEST_CASE("threads give back the words and lines that were written, across the parts of a file") {
  const Scratch scratch;
  for (uint64_t seed = 0; seed < 3; ++seed) {
    Random random(seed);
    const std::string line_end = std::array{"\n", "\r\n", "\r"}.at(seed);
    std::string text = std::string(kByteOrderMark);
    std::string expected;
    size_t line = 1;
    for (; text.size() < 3 * WordFile::kPartBytes; ++line, text += line_end) {
      for (size_t i = 0, count = random.below(4); i < count; ++i) {
        const std::string word = std::string(random.below(900), 'x') + "é" + std::to_string(i);
        text += word + std::array{" ", "\t", " , "}.at(random.below(3));
        expected += (i == 0 ? "\n" : " ") + word;
      }
    }
    CHECK((tokenised(DataFile(scratch.write("text", text + "last")), 1 + seed) == expected + "\nlast"));
    CHECK_THROWS_WITH(tokenised(DataFile(scratch.write("bad", text + '\0')), 3),
                      Catch::Contains(fmt::format("bad:{}: a NUL", line)));
  }
}

TEST_CASE("a part of a text cuts no line end, and may have no word") {
  const Scratch scratch;
  const size_t lines = 3 * WordFile::kPartBytes / 2;
  std::string blank;
  while (blank.size() < 2 * lines) blank += "\r\n";
  // The second start moves every CRLF by a byte.
  for (const std::string start : {"a", "a "}) {
    CHECK(tokenised(DataFile(scratch.write("text", start + blank + "b")), 2) == "\na\nb");
    CHECK_THROWS_WITH(tokenised(DataFile(scratch.write("bad", start + blank + '\0')), 2),
                      Catch::Contains(fmt::format("bad:{}: a NUL", lines + 1)));
  }
  CHECK(tokenised(DataFile(scratch.write("text", "a" + std::string(2 * lines, ' ') + "b")), 2) == "\na b");
}

TEST_CASE("negatives are drawn in proportion to count^0.75") {
  const std::vector<uint64_t> counts{10'000, 81, 16, 16, 1};
  const NoiseSampler sampler(counts);
  std::vector<double> drawn(counts.size());
  Random random(1);
  constexpr size_t kDraws = 1044 * 300;  // 1000 + 27 + 8 + 8 + 1
  for (size_t i = 0; i < kDraws; ++i) ++drawn[sampler.draw(random.next())];
  for (size_t word = 0; word < counts.size(); ++word) {
    const double expected = 300 * std::pow(counts[word], 0.75);
    CHECK(drawn[word] == Approx(expected).margin(4 * std::sqrt(expected)));
  }
}

TEST_CASE("subsampling keeps (sqrt(f/t) + 1) t/f of a word") {
  const std::vector<uint64_t> counts{900, 90, 10};
  const Subsampler sampler(counts, 0.009);
  const auto bits = [](double probability) { return static_cast<uint64_t>(probability * 0x1p64); };
  CHECK(sampler.keeps(0, bits(0.109)));
  CHECK_FALSE(sampler.keeps(0, bits(0.111)));
  CHECK(sampler.keeps(2, UINT64_MAX));
  CHECK(sampler.share_kept() == Approx(0.9 * 0.11 + 0.09 * (std::sqrt(0.1) + 0.1) + 0.01));
  CHECK(Subsampler(counts, 0).share_kept() == Approx(1));
}

TEST_CASE("an epoch's blocks hold each word once, and no window leaves its line") {
  // Line n is "rareN wN_0 wN_1 ...", and comes twice, so that only the first word is below the minimum count.
  std::string text;
  size_t words = 0;
  for (size_t line = 0; line < 6000; ++line, text += '\n') {
    text += fmt::format("rare{}", line);
    for (size_t i = 0; i < line % 3000 % 9; ++i, ++words) text += fmt::format(" w{}_{}", line % 3000, i);
  }
  const Scratch scratch;
  const Word2vecConfig config{{{scratch.write("text", text)}}, 4, 3, 2, 0, 2};
  LocalGroup alone;
  Log log;
  ThreadPool one(1);
  ThreadPool three(3);
  const Corpus corpus(config, list_data_files(config.corpus.patterns), DataSplit::kRows, alone, three, log);
  REQUIRE(corpus.size() == words + 6000);
  const Names& names = corpus.vocabulary()->words;
  const auto line_of = [&](uint32_t word) { return names[word].substr(0, names[word].find('_')); };

  BlockPlanner planner(corpus, config, 3, one);
  BlockPlanner parallel(corpus, config, 3, three);
  planner.start_epoch(5);
  parallel.start_epoch(5);
  std::vector<size_t> seen(names.size());
  std::set<size_t> reaches;
  size_t strays = 0;
  for (uint64_t first = 0; first < corpus.size(); first += 20'000) {
    const uint64_t end = std::min(first + 20'000, corpus.size());
    const WordBlock& block = planner.plan(first, end);
    CHECK((block.noise == parallel.plan(first, end).noise));
    CHECK(block.noise.size() == block.strand_length * config.negatives);
    CHECK(ceil_div(block.words.size(), block.strand_length) == (first == 0 ? 3 : 1));  // The second block is short.
    uint64_t pairs = 0;
    for (size_t at = 0; at < block.words.size(); ++at) {
      ++seen[block.words[at]];
      const SkipGram::Reach reach = block.reaches[at];
      pairs += reach.before + reach.after;
      reaches.insert(reach.after);
      strays += line_of(block.words.at(at - reach.before)) != line_of(block.words.at(at + reach.after)) ? 1 : 0;
    }
    CHECK(pairs == block.pairs);
  }
  CHECK(strays == 0);
  CHECK(reaches == std::set<size_t>{0, 1, 2, 3});
  CHECK(std::ranges::count(seen, 2) == std::ssize(names));
}

}  // namespace
}  // namespace rectool::test
