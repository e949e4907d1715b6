// The operations of sequence models, against the reference.
#include "tests/support/backends.h"
#include "tests/support/catch.h"
#include "tests/support/fixtures.h"

namespace rectool::test {
namespace {

struct DrawnSegments {
  Segments segments;
  size_t entries;
};

// The first is never empty. The others often are.
DrawnSegments draw_segments(Arena& arena, size_t most, size_t longest) {
  std::vector<uint32_t> offsets{0};
  std::vector<uint32_t> owners;
  for (size_t segment = 0, count = 1 + arena.random.below(most); segment < count; ++segment) {
    if (segment == 0 || arena.random.below(4) > 0)
      owners.insert(owners.end(), 1 + arena.random.below(longest), segment);
    offsets.push_back(owners.size());
  }
  return {{arena.place(offsets), arena.place(owners), offsets.size() - 1}, owners.size()};
}

TEST_CASE("GELU and SiLU, far into their tails") {
  check_against_reference([](Backend& backend, Arena& arena) {
    const Activation function = arena.coin() ? Activation::kGelu : Activation::kSilu;
    const Matrix x = arena.matrix(arena.size(), arena.size(), arena.coin() ? 4 : 200);
    backend.activate(function, x, arena.matrix(x.rows, x.cols));
    backend.activate_backward(function, x, arena.matrix(x.rows, x.cols), arena.target(x.rows, x.cols));
  });
}

TEST_CASE("layer normalization") {
  check_against_reference(
      [](Backend& backend, Arena& arena) {
        const size_t rows = arena.size(300);
        const size_t cols = 3 + arena.size();
        const LayerNorm op{arena.matrix(rows, cols), arena.vector(cols), arena.vector(cols)};
        backend.layer_norm(op, arena.matrix(rows, cols));
        backend.layer_norm_backward(op, arena.matrix(rows, cols), arena.target(rows, cols), arena.vector(cols),
                                    arena.vector(cols));
      },
      1e-4);
}

TEST_CASE("transposing fields") {
  check_against_reference([](Backend& backend, Arena& arena) {
    const size_t block = arena.coin() ? 1 : arena.size(10);
    const FieldTranspose op{arena.size(12), block * arena.size(12), block};
    const Matrix x = arena.matrix(arena.size(), op.fields * op.dim);
    backend.transpose_fields(arena.coin() ? op : op.inverse(), x, arena.target(x.rows, x.cols));
  });
}

TEST_CASE("gathering, summing and normalizing segments") {
  check_against_reference([](Backend& backend, Arena& arena) {
    const auto [segments, entries] = draw_segments(arena, 60, 40);
    const Matrix x = arena.matrix(entries, arena.size(40));
    std::vector<uint32_t> indices(arena.size(400));
    for (uint32_t& index : indices) index = arena.coin() ? kNoRow : arena.random.below(entries);
    backend.gather(arena.place(indices), x, arena.target(indices.size(), x.cols));
    backend.sum_segments(segments, x, arena.target(segments.count, x.cols));
    backend.segment_softmax(segments, arena.vector(entries), arena.vector(entries));
  });
}

TEST_CASE("attention") {
  check_against_reference(
      [](Backend& backend, Arena& arena) {
        const auto [segments, entries] = draw_segments(arena, 3, 60);
        const size_t heads = 1 + arena.random.below(2);
        const size_t width = heads * arena.width(36);
        const Attention op{
            segments, heads, arena.coin(), 0.7F, arena.matrix(entries, 3 * width), arena.matrix(entries, width)};
        backend.attention(op);
        backend.attention_backward(op, arena.matrix(entries, width), arena.matrix(entries, 3 * width));
      },
      1e-4);
}

TEST_CASE("attention with wide heads, over long segments whose scores lie far apart") {
  check_against_reference(
      [](Backend& backend, Arena& arena) {
        const auto [segments, entries] = draw_segments(arena, 2, 110);
        const size_t width = 60 + arena.width(40);
        const Attention op{
            segments, 1, arena.coin(), 3, arena.matrix(entries, 3 * width), arena.matrix(entries, width)};
        backend.attention(op);
        backend.attention_backward(op, arena.matrix(entries, width, 0.1F), arena.matrix(entries, 3 * width));
      },
      1e-4, 6);
}

}  // namespace
}  // namespace rectool::test
