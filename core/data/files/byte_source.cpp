#include "core/data/files/byte_source.h"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "core/base/error.h"
#include "core/data/files/decompression.h"

namespace rectool {
namespace {

struct Signature {
  std::string_view start;
  std::string_view kind;
  std::string_view advice;
};

constexpr std::array<Signature, 11> kUnreadable{
    {{"\x28\xb5\x2f\xfd", "zstd data from a command or within another archive", "unpack it with `zstd -d`"},
     {"\x1f\x8b", "gzip data from a command or within another archive", "unpack it with `gzip -d`"},
     {"\xd0\xcf\x11\xe0", "an old spreadsheet", "save it as CSV"},
     {"\x80\x04\x95", "a Python pickle", "export it as CSV"},
     {"\xff\xfe", "UTF-16 text", "save it as UTF-8 or, for a table, set data.encoding to utf-16"},
     {"\xfe\xff", "UTF-16 text", "save it as UTF-8 or, for a table, set data.encoding to utf-16"},
     {"PAR1\x15", "Parquet in a stream or an archive, or in place of text", "give a table as a plain file"},
     {"ARROW1", "an Arrow or Feather file", "save it as Parquet"},
     {"PK\x03\x04", "a zip archive or a spreadsheet", "save it as CSV"},
     {"BZh91AY", "compressed with bzip2", "use gzip or zstd"},
     {"\xfd\x37zXZ", "compressed with xz", "use gzip or zstd"}}};

class FileBytes final : public ByteSource {
 public:
  explicit FileBytes(DataFile data) : data_(std::move(data)), file_(data_.open()) {}

  size_t read(std::span<char> out) override {
    out = out.first(std::min<uint64_t>(out.size(), data_.identity().bytes - offset_));
    try {
      file_.read_at(offset_, out);
    } catch (const IoError&) {
      data_.require_unchanged(file_);
      throw;
    }
    data_.require_unchanged(file_);
    data_.note_read(offset_, {out.data(), out.size()});
    offset_ += out.size();
    return out.size();
  }

  uint64_t file_offset() const override { return offset_; }
  bool seek(uint64_t offset) override {
    offset_ = std::min(offset, data_.identity().bytes);
    return true;
  }

 private:
  DataFile data_;
  File file_;
  uint64_t offset_ = 0;
};

class StandardInput final : public ByteSource {
 public:
  explicit StandardInput(std::stop_token stop) : stop_(std::move(stop)) {}

  size_t read(std::span<char> out) override {
    size_t filled = 0;
    for (size_t count = 1; count > 0 && filled < out.size(); filled += count, offset_ += count)
      count = read_some(out.subspan(filled));
    return filled;
  }

  uint64_t file_offset() const override { return 0; }

 private:
  size_t read_some(std::span<char> out) const {
    // The process has one, so all readers share what has been taken from it.
    static std::string kept;
    static uint64_t taken = 0;
    static bool ended = false;
    if (offset_ < kept.size()) return kept.copy(out.data(), out.size(), offset_);
    if (offset_ < taken)
      throw DataError("standard input: it has been read, and cannot be read again\n  save it to a file");
    const size_t count = ended ? 0 : read_when_ready(STDIN_FILENO, out, stop_, "standard input");
    kept.append(out.data(), std::min(count, kReplayedBytes - kept.size()));
    taken += count;
    ended = count == 0;
    return count;
  }

  std::stop_token stop_;
  uint64_t offset_ = 0;
};

}  // namespace

std::unique_ptr<ByteSource> open_bytes(const DataFile& file, const std::stop_token& stop) {
  if (is_standard_input(file.path())) return decompressed(std::make_unique<StandardInput>(stop), shown(file));
  return decompressed(std::make_unique<FileBytes>(file), shown(file));
}

size_t read_when_ready(int descriptor, std::span<char> out, const std::stop_token& stop, std::string_view name) {
  constexpr int kPollMilliseconds = 50;
  pollfd readable{descriptor, POLLIN};
  do {
    if (stop.stop_requested()) throw IoError("{} is no longer wanted", name);
  } while (TEMP_FAILURE_RETRY(poll(&readable, 1, kPollMilliseconds)) == 0);
  const ssize_t count = TEMP_FAILURE_RETRY(::read(descriptor, out.data(), out.size()));
  if (count < 0) throw IoError("cannot read {}: {}", name, std::generic_category().message(errno));
  return count;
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
