#include "core/base/compressor.h"

#include <zlib.h>
#include <zstd.h>

#include <array>

#include "core/base/text.h"

namespace rectool {
namespace {

using CompressedPiece = std::array<char, size_t{1} << 16>;

class GzipCompressor final : public Compressor {
 public:
  GzipCompressor() {
    constexpr int kGzipWindow = MAX_WBITS + 16;
    constexpr int kMemoryLevel = 8;
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, kMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK)
      throw std::bad_alloc();
  }
  ~GzipCompressor() override { deflateEnd(&stream_); }

  std::string compress(std::string_view text, bool last) override {
    std::string bytes;
    CompressedPiece piece;
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(text.data()));
    size_t left = text.size();  // zlib counts in 32 bits.
    do {
      const uInt offered = std::min<size_t>(left, UINT32_MAX);
      stream_.avail_in = offered;
      stream_.next_out = reinterpret_cast<Bytef*>(piece.data());
      stream_.avail_out = piece.size();
      deflate(&stream_, last && offered == left ? Z_FINISH : Z_NO_FLUSH);
      left -= offered - stream_.avail_in;
      bytes.append(piece.data(), piece.size() - stream_.avail_out);
    } while (left > 0 || stream_.avail_out == 0);
    return bytes;
  }

 private:
  z_stream stream_{};
};

class ZstdCompressor final : public Compressor {
 public:
  ZstdCompressor() { ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1); }

  std::string compress(std::string_view text, bool last) override {
    std::string bytes;
    CompressedPiece piece;
    ZSTD_inBuffer input{text.data(), text.size(), 0};
    for (size_t pending = 1; input.pos < input.size || (last && pending > 0);) {
      ZSTD_outBuffer output{piece.data(), piece.size(), 0};
      pending = ZSTD_compressStream2(context_.get(), &output, &input, last ? ZSTD_e_end : ZSTD_e_continue);
      if (ZSTD_isError(pending) != 0) throw std::runtime_error(ZSTD_getErrorName(pending));
      bytes.append(piece.data(), output.pos);
    }
    return bytes;
  }

 private:
  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
};

bool has_extension(const Path& path, std::string_view extension) {
  return lower_case(path.extension().native()) == extension;
}

}  // namespace

std::unique_ptr<Compressor> Compressor::for_name(const Path& path) {
  if (has_extension(path, ".gz")) return std::make_unique<GzipCompressor>();
  if (has_extension(path, ".zst")) return std::make_unique<ZstdCompressor>();
  return nullptr;
}

Path without_compression(const Path& path) {
  return has_extension(path, ".gz") || has_extension(path, ".zst") ? Path(path).replace_extension() : path;
}

}  // namespace rectool
