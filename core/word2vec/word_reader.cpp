#include "core/word2vec/word_reader.h"

#include "core/base/error.h"

namespace rectool {
namespace {

constexpr size_t kFirstBytes = size_t{256} << 10;
constexpr size_t kMaxWordsInLine = 1000;

}  // namespace

WordFile::WordFile(const DataFile& file, std::optional<char> delimiter) : name_(shown(file)), bytes_(open_bytes(file)) {
  for (const unsigned char space : std::string(" \t\v\f") + delimiter.value_or(' ')) kinds_[space] = Kind::kSpace;
  kinds_['\n'] = kinds_['\r'] = Kind::kLineEnd;
  kinds_[0] = Kind::kNul;
  read_more(kFirstBytes);
  refuse_unreadable(name_, ahead_);
}

void WordFile::read_more(size_t bytes) {
  const size_t before = ahead_.size();
  ahead_.resize(before + bytes);
  ahead_.resize(before + bytes_->read(std::span(ahead_).subspan(before)));
  at_end_ = ahead_.size() < before + bytes;
}

std::string WordFile::next_part() {
  if (!at_end_) read_more(kPartBytes);
  std::string part = std::exchange(ahead_, {});
  if (at_end_) return part;
  size_t end = part.size();
  while (end > 0 && kind_of(part[end - 1]) == Kind::kLetter) --end;
  if (part.size() - end > kMaxWordBytes) return part;  // Its last word will be refused.
  if (part[end - 1] == '\r') --end;
  ahead_ = part.substr(end);
  part.resize(end);
  return part;
}

bool WordReader::skip_space() {
  for (; at_ < text_.size(); ++at_) {
    const WordFile::Kind kind = file_.kind_of(text_[at_]);
    if (kind == WordFile::Kind::kLetter) return true;
    if (kind == WordFile::Kind::kLineEnd && (text_[at_] != '\r' || text_[at_ + 1] != '\n')) ++line_;
    if (kind == WordFile::Kind::kNul)
      throw DataError("{}: a NUL byte, so this is not text\n  save the file as UTF-8", place());
  }
  return false;
}

std::string_view WordReader::next() {
  std::string_view word;
  while (word.empty() && skip_space()) {
    const size_t start = at_;
    while (file_.kind_of(text_[at_]) == WordFile::Kind::kLetter) ++at_;  // The string's own NUL ends this.
    word = std::string_view(text_).substr(start, at_ - start);
    if (word.size() > kMaxWordBytes) {
      throw DataError(
          "{}: a word is longer than the limit of {}: {}\n  put spaces between words, or set data.delimiter", place(),
          format_bytes(kMaxWordBytes), quote(word));
    }
    // Files that were joined with `cat` have theirs in the middle.
    if (word.starts_with(kByteOrderMark)) word.remove_prefix(kByteOrderMark.size());
  }
  return word;
}

void read_word_lines(const DataFile& file, const std::function<void(const Names&, const std::string&)>& take) {
  WordFile text(file);
  Names words;
  std::string place;
  uint64_t line_of_words = 0;
  uint64_t line = 1;
  for (std::string part = text.next_part(); !part.empty(); part = text.next_part()) {
    WordReader reader(text, part, line);
    for (std::string_view word = reader.next(); !word.empty(); word = reader.next()) {
      if (reader.line() != line_of_words) {
        if (!words.empty()) take(std::exchange(words, {}), place);
        line_of_words = reader.line();
        place = reader.place();
      }
      words.emplace_back(word);
      if (words.size() > kMaxWordsInLine) {
        throw DataError("{}: more than the limit of {} in a line; is it the right file?", place,
                        count_of(kMaxWordsInLine, "word"));
      }
    }
    line = reader.line();
  }
  if (!words.empty()) take(words, place);
}

}  // namespace rectool
