#include "core/data/files/decompression.h"

#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <cstring>

#include "core/base/error.h"

namespace rectool {
namespace {

// A source whose first bytes have been looked at.
struct Input {
  std::unique_ptr<ByteSource> raw;
  std::string name;
  std::string buffer;
  size_t used = 0;

  std::string_view rest() const { return std::string_view(buffer).substr(used); }
  uint64_t file_offset() const { return std::max<uint64_t>(raw->file_offset(), rest().size()) - rest().size(); }

  // Returns false at the end.
  bool has_more(size_t wanted = size_t{1} << 17) {
    if (used < buffer.size()) return true;
    used = 0;
    buffer.resize(wanted);
    buffer.resize(raw->read(buffer));
    return !buffer.empty();
  }

  [[noreturn]] void fail(std::string_view kind, std::string_view reason) const {
    throw DataError("{}: the {} data is damaged or cut off ({})\n  copy or compress the file again", name, kind,
                    reason);
  }
};

class Uncompressed final : public ByteSource {
 public:
  explicit Uncompressed(Input input) : input_(std::move(input)) {}

  size_t read(std::span<char> out) override {
    const size_t seen = input_.rest().copy(out.data(), out.size());
    input_.used += seen;
    return seen + input_.raw->read(out.subspan(seen));
  }
  bool seek(uint64_t offset) override {
    if (!input_.raw->seek(offset)) return false;
    input_.used = input_.buffer.size();
    return true;
  }

  uint64_t file_offset() const override { return input_.file_offset(); }

 private:
  Input input_;
};

// It does not use gzread, which takes whatever follows a member, and is not another, for the end.
class Gzip final : public ByteSource {
 public:
  explicit Gzip(Input input) : input_(std::move(input)) {
    constexpr int kGzipWindow = MAX_WBITS + 16;
    if (inflateInit2(&stream_, kGzipWindow) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

  size_t read(std::span<char> out) override {
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = out.size();
    while (stream_.avail_out > 0 && (inside_member_ || starts_member())) {
      input_.has_more();
      stream_.next_in = reinterpret_cast<Bytef*>(input_.buffer.data() + input_.used);
      stream_.avail_in = input_.rest().size();
      const int status = inflate(&stream_, Z_NO_FLUSH);
      input_.used = input_.buffer.size() - stream_.avail_in;
      if (status == Z_BUF_ERROR) input_.fail("gzip", "unexpected end of file");
      if (status != Z_OK && status != Z_STREAM_END)
        input_.fail("gzip", stream_.msg != nullptr ? stream_.msg : zError(status));
      inside_member_ = status != Z_STREAM_END;
    }
    return out.size() - stream_.avail_out;
  }

  uint64_t file_offset() const override { return input_.file_offset(); }

 private:
  // Zeros may pad the file to a whole block, but nothing may follow them.
  bool starts_member() {
    if (input_.has_more() && input_.rest().front() == '\x1f') return inflateReset(&stream_) == Z_OK;
    for (; input_.has_more(); input_.used = input_.buffer.size()) {
      if (input_.rest().find_first_not_of('\0') != std::string_view::npos)
        input_.fail("gzip", "other bytes follow its end");
    }
    return false;
  }

  Input input_;
  z_stream stream_{};
  bool inside_member_ = true;
};

class Zstd final : public ByteSource {
 public:
  explicit Zstd(Input input) : input_(std::move(input)) {
    // By default the library refuses what `zstd --long=30` writes.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }

  size_t read(std::span<char> out) override {
    ZSTD_outBuffer output{out.data(), out.size(), 0};
    while (output.pos < output.size && (input_.has_more() || inside_frame_)) {
      ZSTD_inBuffer input{input_.buffer.data(), input_.buffer.size(), input_.used};
      const size_t before = output.pos;
      const size_t result = ZSTD_decompressStream(context_.get(), &output, &input);
      input_.used = input.pos;
      if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        throw IoError("{}: out of memory for its zstd window\n  compress it without --long", input_.name);
      if (ZSTD_isError(result) != 0) input_.fail("zstd", ZSTD_getErrorName(result));
      inside_frame_ = result != 0;
      if (input.size == 0 && output.pos == before && inside_frame_) input_.fail("zstd", "unexpected end of file");
    }
    return output.pos;
  }

  uint64_t file_offset() const override { return input_.file_offset(); }

 private:
  Input input_;
  bool inside_frame_ = false;
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

}  // namespace

std::unique_ptr<ByteSource> decompressed(std::unique_ptr<ByteSource> raw, std::string name) {
  Input input{std::move(raw), std::move(name)};
  uint32_t magic = 0;
  input.has_more(sizeof magic);
  std::memcpy(&magic, input.buffer.data(), input.buffer.size());
  if (magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
    return std::make_unique<Zstd>(std::move(input));
  if (input.buffer.starts_with("\x1f\x8b")) return std::make_unique<Gzip>(std::move(input));
  return std::make_unique<Uncompressed>(std::move(input));
}

}  // namespace rectool
