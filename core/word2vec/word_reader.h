#pragma once

#include <array>
#include <functional>
#include <optional>

#include "core/base/text.h"
#include "core/data/files/byte_source.h"

namespace rectool {

inline constexpr size_t kMaxWordBytes = size_t{64} << 10;

// A text file, plain or compressed, of words with ASCII white space between them. A line may be of any length, and ends
// with LF, CRLF or CR.
class WordFile {
 public:
  static constexpr size_t kPartBytes = size_t{2} << 20;

  explicit WordFile(const DataFile& file, std::optional<char> delimiter = {});

  // Gives the next part of the text, which cuts no word and no line end. It is empty at the end.
  std::string next_part();
  // Gives the text that has been read from the file, and not given yet.
  std::string_view text_ahead() const { return ahead_; }

 private:
  friend class WordReader;
  enum class Kind : uint8_t { kLetter, kSpace, kLineEnd, kNul };

  Kind kind_of(char c) const { return kinds_[static_cast<unsigned char>(c)]; }
  void read_more(size_t bytes);

  std::string name_;
  std::unique_ptr<ByteSource> bytes_;
  std::array<Kind, 256> kinds_{};
  std::string ahead_;
  bool at_end_ = false;
};

// Cuts one part of a WordFile into words. Several threads may each have one.
class WordReader {
 public:
  // The part starts within line `line`. The arguments must outlive the reader.
  WordReader(const WordFile& file, const std::string& part, uint64_t line) : file_(file), text_(part), line_(line) {}

  // The word is empty at the end.
  std::string_view next();

  // Gives the line of the last word or, at the end, the line in which the next part starts.
  uint64_t line() const { return line_; }
  std::string place() const { return file_.name_ + ":" + std::to_string(line_); }

 private:
  bool skip_space();

  const WordFile& file_;
  const std::string& text_;
  size_t at_ = 0;
  uint64_t line_;
};

// Reads a small file with a few words on each line. `place` is "FILE:LINE". Blank lines are left out.
void read_word_lines(const DataFile& file,
                     const std::function<void(const Names& words, const std::string& place)>& take);

}  // namespace rectool
