#include "core/data/byte_source.h"

#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <vector>

#include "core/base/error.h"

namespace rectool {
namespace {

struct Signature {
  std::string_view start;
  std::string_view kind;
  std::string_view advice;
};

constexpr std::array<Signature, 10> kUnreadable{
    {{"\x28\xb5\x2f\xfd", "zstd data in a pipe or within another archive", "put `zstd -d` before rectool"},
     {"\x1f\x8b", "gzip data from a command or within another archive", "unpack it with `gzip -d`"},
     {"\xd0\xcf\x11\xe0", "an old spreadsheet", "save it as CSV"},
     {"\x80\x04\x95", "a Python pickle", "export it as CSV"},
     {"\xff\xfe", "UTF-16 text", "save it as UTF-8"},
     {"\xfe\xff", "UTF-16 text", "save it as UTF-8"},
     {"PAR1\x15", "Parquet", "export it as CSV"},
     {"PK\x03\x04", "a zip archive or a spreadsheet", "save it as CSV"},
     {"BZh91AY", "compressed with bzip2", "use gzip or zstd"},
     {"\xfd\x37zXZ", "compressed with xz", "use gzip or zstd"}}};

[[noreturn]] void fail_archive(const Path& path, std::string_view kind, std::string_view reason) {
  throw DataError("{}: the {} data is damaged or cut off ({})\n  copy or compress the file again", shown(path), kind,
                  reason);
}

// zlib passes a plain file through.
class GzipOrPlain final : public ByteSource {
 public:
  explicit GzipOrPlain(const File& file) : path_(file.path()), stream_(gzdopen(dup(file.descriptor()), "rb"), gzclose) {
    if (!stream_) throw IoError("cannot read {}: too many open files, or no memory", shown(path_));
    gzbuffer(stream_.get(), 1 << 15);
  }

  size_t read(std::span<char> out) override {
    const size_t count = gzfread(out.data(), 1, out.size(), stream_.get());
    int status = Z_OK;
    const std::string_view message = gzerror(stream_.get(), &status);
    const std::string_view reason = message.substr(message.empty() ? 0 : message.find(' ') + 1);  // after "<fd:3>:"
    if (status == Z_ERRNO) throw IoError("cannot read {}: {}", shown(path_), reason);
    if (status != Z_OK) fail_archive(path_, "gzip", reason);
    return count;
  }

  uint64_t file_offset() const override { return gzoffset(stream_.get()); }

 private:
  Path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> stream_;
};

class Zstd final : public ByteSource {
 public:
  explicit Zstd(File file) : file_(std::move(file)), size_(file_.size()) {}

  size_t read(std::span<char> out) override {
    ZSTD_outBuffer output{out.data(), out.size(), 0};
    while (output.pos < output.size) {
      if (input_.pos == input_.size) refill();
      if (input_.size == 0 && !inside_frame_) break;
      const size_t before = output.pos;
      const size_t result = ZSTD_decompressStream(context_.get(), &output, &input_);
      if (ZSTD_isError(result) != 0) fail_archive(file_.path(), "zstd", ZSTD_getErrorName(result));
      inside_frame_ = result != 0;
      if (input_.size == 0 && output.pos == before && inside_frame_) {
        fail_archive(file_.path(), "zstd", "unexpected end of file");
      }
    }
    return output.pos;
  }

  uint64_t file_offset() const override { return offset_ - (input_.size - input_.pos); }

 private:
  void refill() {
    buffer_.resize(std::min<uint64_t>(ZSTD_DStreamInSize(), size_ - offset_));
    file_.read_at(offset_, std::span(buffer_));
    offset_ += buffer_.size();
    input_ = {buffer_.data(), buffer_.size(), 0};
  }

  File file_;
  uint64_t size_;
  uint64_t offset_ = 0;
  std::vector<char> buffer_;
  ZSTD_inBuffer input_{};
  bool inside_frame_ = false;
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

class StandardInput final : public ByteSource {
 public:
  size_t read(std::span<char> out) override {
    // The process has one, so all readers share what has been taken from it.
    static GzipOrPlain stream(File::standard_input());
    static std::string kept;
    static uint64_t taken = 0;
    const size_t replayed = offset_ < kept.size() ? kept.copy(out.data(), out.size(), offset_) : 0;
    if (replayed < out.size() && offset_ + replayed < taken) {
      throw DataError("standard input: it has been read, and cannot be read again\n  save it to a file");
    }
    const size_t fresh = replayed < out.size() ? stream.read(out.subspan(replayed)) : 0;
    kept.append(out.data() + replayed, std::min(fresh, kReplayedBytes - kept.size()));
    taken += fresh;
    offset_ += replayed + fresh;
    return replayed + fresh;
  }

  uint64_t file_offset() const override { return 0; }

 private:
  uint64_t offset_ = 0;
};

}  // namespace

std::unique_ptr<ByteSource> open_bytes(const Path& path) {
  if (is_standard_input(path)) return std::make_unique<StandardInput>();
  File file = File::open(path);
  uint32_t magic = 0;
  if (file.size() >= sizeof magic) file.read_at(0, std::span(&magic, 1));
  if (magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) {
    return std::make_unique<Zstd>(std::move(file));
  }
  return std::make_unique<GzipOrPlain>(file);
}

void refuse_unreadable(const std::string& name, std::string_view start) {
  // UTF-16 without its mark: every other byte of ASCII text is NUL.
  const auto nul_at = [&](size_t at) { return start.size() >= 4 && start[at] == 0 && start[at + 2] == 0; };
  if (nul_at(0) != nul_at(1)) start = "\xff\xfe";
  for (const Signature& signature : kUnreadable) {
    if (start.starts_with(signature.start)) {
      throw DataError("{}:1: the file is {}, which rectool does not read\n  {}", name, signature.kind,
                      signature.advice);
    }
  }
}

}  // namespace rectool
