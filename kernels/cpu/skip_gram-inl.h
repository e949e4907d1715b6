// word2vec's fused step. Part of simd.cpp.
//
// A tile is a few context rows against six output rows. It takes two passes over the dimension, both with twelve
// vectors in registers: one for the scores, and one that moves the rows of both sides. The second also prefetches rows
// that later windows need, most of which are far from any cache. Threads race for rows on purpose (Hogwild, Niu et al.
// 2011): two rarely hold the same one, and a lost update is only noise.

inline constexpr size_t kOutputs = SkipGram::kTileOutputs;
inline constexpr size_t kScoreStride = 8;
inline constexpr size_t kRowsAhead = 4;

struct SkipGramTile {
  size_t count = 0;  // of inputs
  std::array<float*, SkipGram::kTileInputs> inputs{};
  std::array<float*, kOutputs> outputs{};
  std::array<const float*, kRowsAhead> ahead{};
  alignas(32) std::array<float, kScoreStride> signs{};
  // For each input, its score against each output; later, the step that the pair takes.
  alignas(32) std::array<float, SkipGram::kTileInputs * kScoreStride> pairs{};
};

// `dim` is at least one vector.
template <size_t kInputs, class D>
HWY_INLINE void score_inputs(D d, size_t dim, size_t first, SkipGramTile& tile) {
  constexpr size_t kWidth = hn::MaxLanes(D());
  hn::Vec<D> sums[kInputs][kOutputs];
#pragma GCC unroll 12
  for (size_t pair = 0; pair < kInputs * kOutputs; ++pair) sums[pair / kOutputs][pair % kOutputs] = hn::Zero(d);
  const auto add = [&](size_t column, auto keep) HWY_ATTR __attribute__((always_inline)) {
    hn::Vec<D> x[kInputs];
#pragma GCC unroll 2
    for (size_t i = 0; i < kInputs; ++i) x[i] = keep(hn::LoadU(d, tile.inputs[first + i] + column));
#pragma GCC unroll 6
    for (size_t o = 0; o < kOutputs; ++o) {
      const auto y = hn::LoadU(d, tile.outputs[o] + column);
#pragma GCC unroll 2
      for (size_t i = 0; i < kInputs; ++i) sums[i][o] = hn::MulAdd(x[i], y, sums[i][o]);
    }
  };
  // The last vector overlaps the one before, and counts only the lanes that are new.
  const size_t odd = dim % kWidth;
  if (odd > 0) add(dim - kWidth, [&](auto x) HWY_ATTR { return hn::IfThenZeroElse(hn::FirstN(d, kWidth - odd), x); });
  for (size_t column = 0; column < dim - odd; column += kWidth) add(column, [](auto x) HWY_ATTR { return x; });
#pragma GCC unroll 12
  for (size_t pair = 0; pair < kInputs * kOutputs; ++pair) {
    const size_t i = pair / kOutputs;
    tile.pairs[(first + i) * kScoreStride + pair % kOutputs] = hn::GetLane(hn::SumOfLanes(d, sums[i][pair % kOutputs]));
  }
}

template <class D>
HWY_INLINE void score_tile(D d, size_t dim, SkipGramTile& tile) {
  for (size_t first = 0; first + 2 <= tile.count; first += 2) score_inputs<2>(d, dim, first, tile);
  if (tile.count % 2 == 1) score_inputs<1>(d, dim, tile.count - 1, tile);
}

// Turns the scores into steps, and returns their loss. The loss of a margin m is max(-m, 0) + log(1 + exp(-|m|)), and
// the logarithms of a column are taken as one, of a product that stays below 2^16.
HWY_INLINE float take_sigmoids(float rate, SkipGramTile& tile) {
  const hn::CappedTag<float, kScoreStride> d;
  const auto one = hn::Set(d, 1);
  auto loss = hn::Zero(d);
  for (size_t column = 0; column < kOutputs; column += hn::MaxLanes(d)) {
    const auto sign = hn::Load(d, &tile.signs[column]);
    auto product = one;
    for (size_t i = 0; i < tile.count; ++i) {
      float* pair = &tile.pairs[i * kScoreStride + column];
      const auto margin = hn::Mul(sign, hn::Load(d, pair));
      const auto small = hn::Exp(d, hn::Neg(hn::Abs(margin)));
      const auto error = hn::Div(hn::IfThenElse(hn::Lt(margin, hn::Zero(d)), one, small), hn::Add(one, small));
      hn::Store(hn::Mul(hn::Mul(sign, hn::Set(d, rate)), error), d, pair);
      loss = hn::Add(loss, rectify(d, hn::Neg(margin)));
      product = hn::Mul(product, hn::MulAdd(small, hn::Abs(sign), one));
    }
    loss = hn::Add(loss, hn::Log(d, product));
  }
  return hn::GetLane(hn::SumOfLanes(d, loss));
}

HWY_INLINE void move_rows(size_t dim, const SkipGramTile& tile) {
  const size_t count = tile.count;
  for_each_vector(
      dim, [&](auto d, size_t column) HWY_ATTR __attribute__((always_inline)) {
        // A line of each row ahead for every line of this one.
        constexpr size_t kLines = hn::MaxLanes(decltype(d)()) * kRowsAhead / kLineFloats;
        const float* const* ahead = &tile.ahead[column * kRowsAhead / kLineFloats % kRowsAhead];
#pragma GCC unroll 8
        for (size_t line = 0; line < kLines; ++line) prefetch_for_writing(ahead[line] + column);

        hn::Vec<decltype(d)> outputs[kOutputs];
        hn::Vec<decltype(d)> moves[kOutputs];
#pragma GCC unroll 6
        for (size_t o = 0; o < kOutputs; ++o) {
          outputs[o] = hn::LoadU(d, tile.outputs[o] + column);
          moves[o] = hn::Zero(d);
        }
        for (size_t i = 0; i < count; ++i) {
          float* input = tile.inputs[i] + column;
          const auto x = hn::LoadU(d, input);
          // Two sums, since one chain of six would leave the processor waiting.
          hn::Vec<decltype(d)> moved[2] = {x, hn::Zero(d)};
#pragma GCC unroll 6
          for (size_t o = 0; o < kOutputs; ++o) {
            const auto step = hn::Set(d, tile.pairs[i * kScoreStride + o]);
            moves[o] = hn::MulAdd(step, x, moves[o]);
            moved[o % 2] = o == 1 ? hn::Mul(step, outputs[o]) : hn::MulAdd(step, outputs[o], moved[o % 2]);
          }
          hn::StoreU(hn::Add(moved[0], moved[1]), d, input);
        }
#pragma GCC unroll 6
        for (size_t o = 0; o < kOutputs; ++o) put(d, moves[o], tile.outputs[o] + column, true);
      });
}

// Trains the window at that place of a strand. Meanwhile it fetches the two rows that the next window adds, the one
// that it leaves behind if that has a copy, and its own share of the next place's negatives.
HWY_INLINE double train_window(const SkipGram& op, size_t place, size_t strand, const RowCopies& negatives,
                               const std::optional<ContextRows>& contexts, SkipGramTile& tile) {
  const size_t last = op.count - 1;
  const size_t at = place + strand * op.places();
  const size_t next_place = std::min(place + 1, op.places() - 1);
  const size_t next = at + op.places() <= last ? at + op.places() : next_place;
  tile.ahead.fill(op.outputs[op.words[next]]);
  tile.ahead[1] = op.inputs[op.words[std::min(next + op.window, last)]];
  if (contexts) tile.ahead[2] = op.inputs[op.words[next - std::min(next, op.window + 1)]];
  const size_t negatives_ahead = contexts ? 1 : 2;
  // The rows' addresses are themselves too many for the cache.
  prefetch(&op.outputs[op.words[std::min(at + 2, last)]]);
  prefetch(&op.inputs[op.words[std::min(at + 2 + op.window, last)]]);

  double loss = 0;
  for (size_t output = 0; output <= op.negatives; output += kOutputs) {
    for (size_t o = 0; o < kOutputs; ++o) {
      const size_t target = std::min(output + o, op.negatives);
      tile.signs[o] = op.sign(at, place, output + o);
      tile.outputs[o] = target == 0 ? op.outputs[op.words[at]] : negatives.row(target - 1);
    }
    for (size_t i = 0, wanted = output + negatives_ahead * strand; i < negatives_ahead && wanted + i < op.negatives;
         ++i)
      tile.ahead[kRowsAhead - 1 - i] = op.outputs[op.noise[next_place * op.negatives + wanted + i]];

    for (size_t input = 0; input < op.contexts(at); input += SkipGram::kTileInputs) {
      tile.count = std::min(SkipGram::kTileInputs, op.contexts(at) - input);
      for (size_t i = 0; i < tile.count; ++i) {
        const size_t position = op.context_position(at, input + i);
        tile.inputs[i] = contexts ? contexts->row(strand, position) : op.inputs[op.words[position]];
      }
      op.dim >= kLanes ? score_tile(Wide(), op.dim, tile) : score_tile(hn::CappedTag<float, 1>(), op.dim, tile);
      loss += take_sigmoids(op.rate(at), tile);
      move_rows(op.dim, tile);
    }
  }
  return loss;
}

// It takes `count` places, in all the strands.
double skip_gram(const SkipGram& op, size_t first, size_t count, bool copies_contexts) {
  SkipGramTile tile;
  // With one strand, a negative's row is used only once.
  RowCopies negatives(op.dim, op.negatives, op.strands() > 1);
  std::optional<ContextRows> contexts;
  if (copies_contexts && ContextRows::fit_in_cache(op)) contexts.emplace(op, first);
  double loss = 0;
  for (size_t place = first; place < first + count; ++place) {
    const size_t later = std::min(place + 2, op.places() - 1);
    for (size_t i = 0; i < op.negatives; ++i) prefetch(&op.outputs[op.noise[later * op.negatives + i]]);
    for (size_t i = 0; i < op.negatives; ++i) negatives.take(i, op.outputs[op.noise[place * op.negatives + i]]);
    for (size_t strand = 0; place + strand * op.places() < op.count; ++strand) {
      if (contexts) contexts->move_to(strand, place + strand * op.places());
      loss += train_window(op, place, strand, negatives, contexts, tile);
    }
    for (size_t i = 0; i < op.negatives; ++i) negatives.add_changes(i);
  }
  if (contexts) contexts->add_changes();
  return loss;
}
