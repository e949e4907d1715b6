#pragma once

#include <array>

#include "core/data/dataset.h"
#include "core/data/text/usual_values.h"

namespace rectool {

// Takes name:value tokens from their bytes to the RowWriter in one pass, for as long as their values are usual ones.
// Rows name their slots in much the same order, so a name is not looked up, but compared with the likely ones.
class SlotScanner {
 public:
  // The arguments must outlive it.
  SlotScanner(const Dataset& dataset, RowWriter& writer);
  SlotScanner(const SlotScanner&) = delete;
  SlotScanner& operator=(const SlotScanner&) = delete;

  // Writes the record's first tokens to the open row, and returns how many bytes they take. It rejects nothing.
  size_t scan(std::string_view record);

 private:
  static constexpr size_t kNameBytes = 16;

  // A column's name and the colon after it, as two words.
  struct Prefix {
    std::array<uint64_t, 2> bytes{1, 1};  // If the name is too long, no text matches these.
    std::array<uint64_t, 2> mask{};
    uint32_t size = 0;
    uint32_t column = 0;
    Usual usual = Usual::kOther;
    std::array<Prefix*, 2> followers{};  // These came after it in earlier rows. The first is the likelier.

    bool starts(const char* text) const;
  };

  Prefix* find_follower(Prefix& previous, const char* token);
  bool try_add_class(const Column& column, std::string_view text);

  const Dataset& dataset_;
  RowWriter& writer_;
  std::vector<Prefix> prefixes_;  // by column, and then one that stands for the start of a row
  std::string padded_;            // the record, with room to read whole words at its end
};

}  // namespace rectool
