#include "core/word2vec/word_reader.h"

#include "core/base/error.h"

namespace rectool {
namespace {

constexpr size_t kReadBytes = size_t{256} << 10;
constexpr size_t kMaxWordsInLine = 1000;

}  // namespace

WordReader::WordReader(const DataFile& file, std::optional<char> delimiter)
    : name_(shown(file)), bytes_(open_bytes(file)) {
  for (const unsigned char space : std::string(" \t\v\f") + delimiter.value_or(' ')) kinds_[space] = Kind::kSpace;
  kinds_['\n'] = kinds_['\r'] = Kind::kLineEnd;
  kinds_[0] = Kind::kNul;
  refill();
  refuse_unreadable(name_, text_);
}

// Keeps what has not been used.
bool WordReader::refill() {
  text_.erase(0, std::exchange(at_, 0));
  const size_t kept = text_.size();
  text_.resize(kept + kReadBytes);
  text_.resize(kept + bytes_->read(std::span(text_).subspan(kept)));
  return text_.size() > kept;
}

bool WordReader::skip_space() {
  for (; at_ < text_.size() || refill(); ++at_) {
    const Kind kind = kind_at(at_);
    const bool second_half = std::exchange(after_return_, text_[at_] == '\r') && text_[at_] == '\n';
    if (kind == Kind::kLetter) return true;
    if (kind == Kind::kLineEnd && !second_half) ++line_;
    if (kind == Kind::kNul) throw DataError("{}: a NUL byte, so this is not text\n  save the file as UTF-8", place());
  }
  return false;
}

std::string_view WordReader::next() {
  std::string_view word;
  while (word.empty() && skip_space()) {
    size_t length = 0;
    do {
      while (kind_at(at_ + length) == Kind::kLetter) ++length;  // the string's own NUL ends this
      if (length > kMaxWordBytes) {
        throw DataError(
            "{}: a word is longer than the limit of {}: {}\n  put spaces between words, or set data.delimiter", place(),
            format_bytes(kMaxWordBytes), quote(std::string_view(text_).substr(at_, length)));
      }
    } while (at_ + length == text_.size() && refill());
    word = std::string_view(text_).substr(std::exchange(at_, at_ + length), length);
    // Files that were joined with `cat` have theirs in the middle.
    if (word.starts_with(kByteOrderMark)) word.remove_prefix(kByteOrderMark.size());
  }
  starts_line_ = std::exchange(word_line_, line_) != line_;
  return word;
}

void read_word_lines(const DataFile& file, const std::function<void(const Names&, const std::string&)>& take) {
  WordReader reader(file);
  for (std::string_view word = reader.next(); !word.empty();) {
    const std::string place = reader.place();
    Names words;
    do {
      words.emplace_back(word);
      if (words.size() > kMaxWordsInLine) {
        throw DataError("{}: more than the limit of {} in a line; is it the right file?", place,
                        count_of(kMaxWordsInLine, "word"));
      }
      word = reader.next();
    } while (!word.empty() && !reader.starts_line());
    take(words, place);
  }
}

}  // namespace rectool
