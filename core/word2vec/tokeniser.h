#pragma once

#include <functional>
#include <span>

#include "core/data/files/data_file.h"
#include "core/word2vec/config.h"
#include "core/word2vec/word_counts.h"
#include "kernels/thread_pool.h"

namespace rectool {

// It is a flag on the number of a line's first word.
inline constexpr uint32_t kLineStart = 1U << 31;

// Reads a file on all threads. Its words are added to `counts`, and `take` gets their numbers there, in the order
// of the text. With a dictionary, `counts` must have its words already.
void tokenise(const DataFile& file, const CorpusConfig& config, ThreadPool& pool, WordCounts& counts,
              const std::function<void(std::span<const uint32_t> numbers)>& take);

}  // namespace rectool
