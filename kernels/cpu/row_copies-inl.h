// The copies of word2vec's rows on which a thread works for a while. Part of simd.cpp.
//
// Other threads use the rows of common words meanwhile, and each write to one would take it from their caches. So a
// thread writes to the row itself only now and then, to add what has changed.

class RowCopies {
 public:
  // Without `copies`, each row stands for itself.
  RowCopies(size_t dim, size_t count, bool copies)
      : dim_(dim),
        stride_(round_up(dim, kLineFloats)),
        shared_(count),
        copies_(copies ? hwy::AllocateAligned<float>(2 * count * stride_) : nullptr) {}

  void take(size_t slot, float* shared) {
    shared_[slot] = shared;
    if (!copies_) return;
    for_each_vector(dim_, [from = shared, to = row(slot), kept = before(slot)](auto d, size_t i) HWY_ATTR {
      const auto value = hn::LoadU(d, from + i);
      hn::StoreU(value, d, to + i);
      hn::StoreU(value, d, kept + i);
    });
  }

  // A value that no other thread has changed gets the copy's very bits.
  void add_changes(size_t slot) const {
    if (!copies_) return;
    for_each_vector(dim_, [to = shared_[slot], now = row(slot), kept = before(slot)](auto d, size_t i) HWY_ATTR {
      hn::StoreU(hn::Add(hn::LoadU(d, now + i), hn::Sub(hn::LoadU(d, to + i), hn::LoadU(d, kept + i))), d, to + i);
    });
  }

  float* row(size_t slot) const { return copies_ ? &copies_[2 * slot * stride_] : shared_[slot]; }

 private:
  float* before(size_t slot) const { return row(slot) + stride_; }

  size_t dim_;
  size_t stride_;
  std::vector<float*> shared_;
  hwy::AlignedFreeUniquePtr<float[]> copies_;
};

// The input rows of the words that a thread's windows can reach, as they move along their strands. A word has one copy,
// however many windows reach it. That is exchanged with the row whenever one of them leaves it behind, so the commoner
// a word is, the fresher is its copy.
class ContextRows {
 public:
  ContextRows(const SkipGram& op, size_t place)
      : op_(op),
        ring_(std::bit_ceil(2 * op.window + 1)),
        words_(positions_in_reach(op), kNoWord),
        users_(words_.size()),
        copies_(op.dim, words_.size(), true),
        slots_(op.strands() * ring_) {
    for (size_t slot = 0; slot < words_.size(); ++slot) vacant_.push_back(slot);
    for (size_t at = place; at < op.count; at += op.places())
      reached_.push_back({at - std::min(at, op.window), at - std::min(at, op.window)});
  }

  // Copies that do not fit in a core's own cache would gain nothing.
  static bool fit_in_cache(const SkipGram& op) {
    constexpr size_t kCacheBytes = size_t{1} << 20;
    return 2 * positions_in_reach(op) * op.dim * sizeof(float) <= kCacheBytes;
  }

  void move_to(size_t strand, size_t at) {
    Reached& reached = reached_[strand];
    for (; reached.first + op_.window < at; ++reached.first) leave(slots_[index_of(strand, reached.first)]);
    for (; reached.end < std::min(at + op_.window + 1, op_.count); ++reached.end)
      slots_[index_of(strand, reached.end)] = enter(op_.words[reached.end]);
  }

  void add_changes() const {
    for (size_t slot = 0; slot < words_.size(); ++slot) {
      if (users_[slot] > 0) copies_.add_changes(slot);
    }
  }

  float* row(size_t strand, size_t position) const { return copies_.row(slots_[index_of(strand, position)]); }

 private:
  static constexpr uint32_t kNoWord = UINT32_MAX;

  struct Reached {
    size_t first;
    size_t end;
  };

  static size_t positions_in_reach(const SkipGram& op) { return op.strands() * (2 * op.window + 1); }
  size_t index_of(size_t strand, size_t position) const { return strand * ring_ + (position & (ring_ - 1)); }

  size_t enter(uint32_t word) {
    size_t slot = std::ranges::find(words_, word) - words_.begin();
    if (slot == words_.size()) {
      slot = vacant_.back();
      vacant_.pop_back();
      words_[slot] = word;
      copies_.take(slot, op_.inputs[word]);
    }
    ++users_[slot];
    return slot;
  }

  void leave(size_t slot) {
    copies_.add_changes(slot);
    if (--users_[slot] > 0) return copies_.take(slot, op_.inputs[words_[slot]]);
    words_[slot] = kNoWord;
    vacant_.push_back(slot);
  }

  const SkipGram& op_;
  size_t ring_;                  // the places in `slots_` of each strand
  std::vector<uint32_t> words_;  // by slot
  std::vector<uint32_t> users_;  // by slot: how many of the positions within reach have that word
  RowCopies copies_;
  std::vector<size_t> vacant_;
  std::vector<size_t> slots_;     // by position within reach
  std::vector<Reached> reached_;  // by strand
};
