#include "core/gpu/resident_index.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/machine.h"
#include "core/base/text.h"

namespace rectool {
namespace {

constexpr double kMaxLoad = 0.7;
constexpr size_t kMinSlots = 64;
// Below this many slots, few allocations are worth more than memory.
constexpr size_t kSmallIndex = size_t{1} << 20;
// What is copied between the host and the GPU stays pinned, so it goes in parts.
constexpr size_t kSlotsPerCopy = size_t{1} << 18;

}  // namespace

void ResidentIndex::reserve(size_t keys) {
  const auto needed = static_cast<size_t>(static_cast<double>(keys) / kMaxLoad) + 1;
  if (needed <= capacity_) return;
  if (needed > UINT32_MAX) {
    throw ConfigError("table {} has reached the GPU's limit of {}\n  bound the slot with `hash`", quote(name_),
                      count_of(keys, "row"));
  }
  const bool is_small = needed < kSmallIndex;
  const size_t capacity = std::clamp<size_t>(is_small ? 4 * needed : needed + needed / 2, kMinSlots, UINT32_MAX);
  if (!is_small) {
    require_memory(static_cast<double>(capacity * sizeof(IndexSlot)),
                   fmt::format("the index of table {}, for {},", quote(name_), count_of(keys, "key")),
                   "lower train.table_memory_gib, which does not include it, or set train.table_device to cpu",
                   gpu_.free_memory());
  }
  const RowIndex old = view();
  Memory old_memory = std::exchange(memory_, gpu_.allocate(capacity * sizeof(IndexSlot)));
  capacity_ = capacity;
  gpu_.insert_slots(old.slots, old.capacity, view());
  // Freeing memory waits for all the GPU's work, which a small array is not worth.
  if (old.capacity < kSmallIndex) outgrown_.push_back(std::move(old_memory));
}

std::vector<IndexSlot> ResidentIndex::download() const {
  std::vector<IndexSlot> filled;
  std::vector<IndexSlot> part;
  for (size_t first = 0; first < capacity_; first += kSlotsPerCopy) {
    part.resize(std::min(kSlotsPerCopy, capacity_ - first));
    gpu_.download(as_floats(view().slots + first, part.size()), as_floats(part.data(), part.size()).data);
    std::ranges::copy_if(part, std::back_inserter(filled), [](const IndexSlot& slot) { return slot.row != nullptr; });
  }
  return filled;
}

void ResidentIndex::replace(std::span<const IndexSlot> slots) {
  gpu_.zero(as_floats(view().slots, capacity_));
  for (size_t first = 0; first < slots.size(); first += kSlotsPerCopy) {
    const std::span<const IndexSlot> part = slots.subspan(first, std::min(kSlotsPerCopy, slots.size() - first));
    gpu_.next_batch();
    gpu_.insert_slots(gpu_.stage(part), part.size(), view());
  }
}

}  // namespace rectool
