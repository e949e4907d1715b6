#include "core/data/files/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>

#include "core/base/error.h"
#include "core/base/text.h"

namespace rectool {
namespace {

using Converter = std::unique_ptr<void, int (*)(iconv_t)>;

// It is null if the encoding is unknown. Python's names, such as latin-1 and utf-16-le, have a dash more than iconv's.
Converter open_converter(std::string encoding) {
  for (;;) {
    iconv_t converter = iconv_open("UTF-8", encoding.c_str());
    if (reinterpret_cast<intptr_t>(converter) != -1) return {converter, iconv_close};
    const size_t dash = encoding.rfind('-');
    if (dash == std::string::npos || dash == 0) return {nullptr, iconv_close};
    encoding.erase(dash, 1);
  }
}

class Decoded final : public ByteSource {
 public:
  Decoded(std::unique_ptr<ByteSource> raw, const std::string& encoding, std::string name)
      : raw_(std::move(raw)), converter_(open_converter(encoding)), encoding_(encoding), name_(std::move(name)) {}

  size_t read(std::span<char> out) override {
    while (text_.size() < out.size() && !ended_) convert_more();
    const size_t count = text_.copy(out.data(), out.size());
    text_.erase(0, count);
    return count;
  }
  uint64_t file_offset() const override { return raw_->file_offset(); }

 private:
  void convert_more() {
    constexpr size_t kReadBytes = size_t{64} << 10;
    const size_t kept = input_.size();
    input_.resize(kept + kReadBytes);
    input_.resize(kept + raw_->read(std::span(input_).subspan(kept)));
    ended_ = input_.size() < kept + kReadBytes;

    // What does not fit stays in the input, for the next call.
    std::string converted(4 * input_.size(), '\0');
    char* in = input_.data();
    char* out = converted.data();
    size_t in_left = input_.size();
    size_t out_left = converted.size();
    const bool failed = iconv(converter_.get(), &in, &in_left, &out, &out_left) == SIZE_MAX;
    const int reason = failed ? errno : 0;
    converted.resize(converted.size() - out_left);
    line_ += std::ranges::count(converted, '\n');
    if (reason == EILSEQ || (reason == EINVAL && ended_)) {
      throw DataError("{}:{}: the text is not {}\n  set data.encoding to the file's encoding", name_, line_,
                      printable(encoding_));
    }
    ended_ = ended_ && in_left == 0;
    input_.erase(0, input_.size() - in_left);
    text_ += converted;
  }

  std::unique_ptr<ByteSource> raw_;
  Converter converter_;
  std::string encoding_;
  std::string name_;
  std::string input_;
  std::string text_;
  uint64_t line_ = 1;
  bool ended_ = false;
};

}  // namespace

// A suffix such as //IGNORE would drop bytes without a word.
bool is_known_encoding(const std::string& encoding) {
  return encoding.find('/') == std::string::npos && open_converter(encoding) != nullptr;
}

std::unique_ptr<ByteSource> decoded(std::unique_ptr<ByteSource> raw, const std::string& encoding, std::string name) {
  return std::make_unique<Decoded>(std::move(raw), encoding, std::move(name));
}

}  // namespace rectool
