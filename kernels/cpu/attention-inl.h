// Attention for one head of one sequence. Part of simd.cpp.
//
// The queries are taken a block at a time, so a block's weights stay in the cache and the others never exist. The
// backward pass computes them again (Dao et al. 2022). A causal block skips the keys that come after it.

inline constexpr size_t kAttentionBlockRows = 4 * kGemmStripRows;

// Hands out parts of one buffer of the thread, each of which starts on a cache line.
class AttentionScratch {
 public:
  // There is room for five packed operands and two blocks of weights.
  AttentionScratch(size_t length, size_t dim) {
    thread_local std::vector<float> buffer;
    const size_t rows = 5 * round_up(dim, kPanelWidth) + 2 * kAttentionBlockRows;
    buffer.resize(std::max(buffer.size(), (rows + 1) * stride_for(length) + 8 * kLineFloats));
    next_ = buffer.data() + (kLineFloats - reinterpret_cast<uintptr_t>(buffer.data()) / sizeof(float) % kLineFloats);
  }

  float* take(size_t floats) { return std::exchange(next_, next_ + round_up(floats, kLineFloats)); }
  Matrix take_block(size_t length) {
    return {take(kAttentionBlockRows * stride_for(length)), kAttentionBlockRows, length, stride_for(length)};
  }

 private:
  static size_t stride_for(size_t length) { return round_up(length, kPanelWidth) + kLineFloats; }

  float* next_;
};

// The right operand of some products, packed once.
class PackedOperand {
 public:
  PackedOperand(ConstMatrix b, bool transposed, AttentionScratch& scratch) : depth_(transposed ? b.cols : b.rows) {
    const size_t cols = transposed ? b.rows : b.cols;
    panels_ = scratch.take(round_up(cols, kPanelWidth) * depth_);
    for (size_t column = 0; column < cols; column += kPanelWidth) {
      const size_t count = std::min(kPanelWidth, cols - column);
      pack(transposed ? b.row_range(column, count) : b.columns(column, count), transposed,
           packed(panels_ + column * depth_, depth_, kPanelWidth));
    }
  }

  // Multiplies `a` by as many of its rows as that needs, from `first_row` on, and as many columns as `out` has.
  void multiply(ConstMatrix a, bool transpose_a, size_t first_row, Target out) const {
    gemm({.a = a.data,
          .a_row_stride = transpose_a ? 1 : a.stride,
          .a_depth_stride = transpose_a ? a.stride : 1,
          .b = panels_ + first_row * kPanelWidth,
          .b_column_stride = depth_,
          .b_depth_stride = kPanelWidth,
          .depth = transpose_a ? a.rows : a.cols,
          .out = out});
  }

 private:
  size_t depth_;
  float* panels_;
};

// One head's part of the matrices of an Attention, for the rows of one segment.
struct AttentionTask {
  const Attention& op;
  size_t segment;
  size_t head;
  size_t first = op.segments.offsets[segment];
  size_t length = op.segments.offsets[segment + 1] - first;

  template <class T>
  View<T> part(View<T> input, Attention::Part which) const {
    return op.part(input, which, head).row_range(first, length);
  }
  template <class T>
  View<T> of_output(View<T> output) const {
    return output.columns(head * op.head_dim(), op.head_dim()).row_range(first, length);
  }

  // Gives the weights of a block of queries, for the keys that any of them sees. A row is worked on in whole vectors,
  // whose spare lanes get the weight 0.
  HWY_FLATTEN Matrix weights(size_t row, const PackedOperand& keys, Matrix room) const {
    const size_t rows = std::min(kAttentionBlockRows, length - row);
    const Matrix block = room.row_range(0, rows).columns(0, op.causal ? row + rows : length);
    keys.multiply(part(op.input, Attention::kQueries).row_range(row, rows), false, 0, assign(block));
    const size_t padded = round_up(block.cols, kLanes);
    for (size_t r = 0; r < rows; ++r) {
      float* const scores = block.row(r);
      std::fill(scores + (op.causal ? row + r + 1 : length), scores + padded, -INFINITY);
      scale_by(op.scale, scores, padded);
      scale_by(1 / exponentiate(scores, padded, largest(scores, padded)), scores, padded);
    }
    return block;
  }
};

inline void attention(const Attention& op, size_t segment, size_t head) {
  const AttentionTask task{op, segment, head};
  AttentionScratch scratch(task.length, op.head_dim());
  const PackedOperand keys(task.part(op.input, Attention::kKeys), true, scratch);
  const PackedOperand values(task.part(op.input, Attention::kValues), false, scratch);
  const Matrix room = scratch.take_block(task.length);
  for (size_t row = 0; row < task.length; row += kAttentionBlockRows) {
    const Matrix weights = task.weights(row, keys, room);
    values.multiply(weights, false, 0, assign(task.of_output(op.output).row_range(row, weights.rows)));
  }
}

// Turns the gradient of a row's weights into that of its products of query and keys.
HWY_INLINE void softmax_row_backward(const float* weights, float* gradient, size_t count, float scale) {
  const float expected = sum_vectors(
      count, [=](auto d, size_t i) HWY_ATTR { return hn::Mul(hn::LoadU(d, weights + i), hn::LoadU(d, gradient + i)); });
  for_each_vector(count, [=](auto d, size_t i) HWY_ATTR {
    const auto excess = hn::Sub(hn::LoadU(d, gradient + i), hn::Set(d, expected));
    hn::StoreU(hn::Mul(hn::Mul(excess, hn::Set(d, scale)), hn::LoadU(d, weights + i)), d, gradient + i);
  });
}

inline void attention_backward(const Attention& op, size_t segment, size_t head, ConstMatrix d_output, Matrix d_input) {
  const AttentionTask task{op, segment, head};
  const ConstMatrix gradient = task.of_output(d_output);
  AttentionScratch scratch(task.length, op.head_dim());
  const PackedOperand transposed_keys(task.part(op.input, Attention::kKeys), true, scratch);
  const PackedOperand transposed_values(task.part(op.input, Attention::kValues), true, scratch);
  const PackedOperand keys(task.part(op.input, Attention::kKeys), false, scratch);
  const PackedOperand queries(task.part(op.input, Attention::kQueries), false, scratch);
  const PackedOperand gradients(gradient, false, scratch);
  const Matrix weights_room = scratch.take_block(task.length);
  const Matrix gradient_room = scratch.take_block(task.length);

  // The last block sees every key, so it comes first and overwrites their gradients.
  const size_t blocks = ceil_div(task.length, kAttentionBlockRows);
  for (size_t block = blocks; block-- > 0;) {
    const size_t row = block * kAttentionBlockRows;
    const Matrix weights = task.weights(row, transposed_keys, weights_room);
    const Matrix d_products = gradient_room.row_range(0, weights.rows).columns(0, weights.cols);
    transposed_values.multiply(gradient.row_range(row, weights.rows), false, 0, assign(d_products));
    for (size_t r = 0; r < weights.rows; ++r)
      softmax_row_backward(weights.row(r), d_products.row(r), weights.cols, op.scale);

    const auto of_seen = [&](Attention::Part which) {
      return Target{task.part(d_input, which).row_range(0, weights.cols), block + 1 < blocks};
    };
    keys.multiply(d_products, false, 0, assign(task.part(d_input, Attention::kQueries).row_range(row, weights.rows)));
    queries.multiply(d_products, true, row, of_seen(Attention::kKeys));
    gradients.multiply(weights, true, row, of_seen(Attention::kValues));
  }
}
