#include "core/data/split/holdout.h"

#include "core/base/bytes.h"

namespace rectool {

std::string Holdout::to_bytes() const {
  std::vector<uint8_t> bits((marks.size() + 7) / 8);
  for (size_t i = 0; i < marks.size(); ++i) bits[i / 8] |= (marks[i] ? 1U : 0U) << i % 8;
  ByteWriter writer;
  writer.put_array(name.by).put_array(name.description).put_array(file_starts).put_array(signatures);
  return writer.put(format_1_share).put_array(bits).take();
}

Holdout Holdout::from_bytes(std::string_view bytes) {
  ByteReader reader(bytes);
  Holdout holdout{.name = {reader.get_text(), reader.get_text()},
                  .file_starts = reader.get_array<std::vector<uint64_t>>(),
                  .signatures = reader.get_array<std::vector<uint64_t>>(),
                  .format_1_share = reader.get<double>()};
  for (const uint8_t byte : reader.get_array<std::vector<uint8_t>>()) {
    for (unsigned bit = 0; bit < 8; ++bit) holdout.marks.push_back((byte >> bit & 1) != 0);
  }
  return holdout;
}

}  // namespace rectool
