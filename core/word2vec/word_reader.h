#pragma once

#include <array>
#include <functional>
#include <optional>

#include "core/base/text.h"
#include "core/data/files/byte_source.h"

namespace rectool {

inline constexpr size_t kMaxWordBytes = size_t{64} << 10;

// Cuts a text file, plain or compressed, into words at ASCII white space. A line may be of any length, and ends with
// LF, CRLF or CR.
class WordReader {
 public:
  explicit WordReader(const DataFile& file, std::optional<char> delimiter = {});

  // The word is valid until the next call, and is empty at the end.
  std::string_view next();

  // Gives the text that has been read from the file, and not used yet.
  std::string_view text_ahead() const { return std::string_view(text_).substr(at_); }
  // Says whether the last word was the first of its line.
  bool starts_line() const { return starts_line_; }
  std::string place() const { return name_ + ":" + std::to_string(line_); }

 private:
  enum class Kind : uint8_t { kLetter, kSpace, kLineEnd, kNul };

  Kind kind_at(size_t at) const { return kinds_[static_cast<unsigned char>(text_[at])]; }
  bool skip_space();
  bool refill();

  std::string name_;
  std::unique_ptr<ByteSource> bytes_;
  std::array<Kind, 256> kinds_{};
  std::string text_;
  size_t at_ = 0;
  uint64_t line_ = 1;
  uint64_t word_line_ = 0;
  bool after_return_ = false;
  bool starts_line_ = false;
};

// Reads a small file with a few words on each line. `place` is "FILE:LINE". Blank lines are left out.
void read_word_lines(const DataFile& file,
                     const std::function<void(const Names& words, const std::string& place)>& take);

}  // namespace rectool
