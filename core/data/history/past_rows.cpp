#include "core/data/history/past_rows.h"

#include <map>
#include <tuple>

#include "core/base/error.h"

namespace rectool {

std::vector<size_t> history_slots(const Schema& schema) {
  std::vector<size_t> slots;
  for (size_t slot = 0; slot < schema.sparse.size(); ++slot) {
    if (schema.sparse[slot].history_of) slots.push_back(slot);
  }
  return slots;
}

PastRows::PastRows(std::vector<Row> rows, std::vector<Key> values, size_t width)
    : rows_(std::move(rows)), values_(std::move(values)), width_(width) {
  if (values_.size() > UINT32_MAX) throw DataError("the histories have more than the limit of 4 billion values");
  std::ranges::stable_sort(rows_, {}, [](const Row& row) { return std::pair(row.user, row.time); });
  for (uint32_t place = 0; place < rows_.size(); ++place) {
    Range& range = ranges_[rows_[place].user];
    if (range.count == 0) range.first = place;
    ++range.count;
  }
}

std::span<const PastRows::Row> PastRows::before(Key user, double time, size_t longest) const {
  const Range* range = ranges_.find(user);
  if (range == nullptr) return {};
  const std::span<const Row> all = std::span(rows_).subspan(range->first, range->count);
  const size_t earlier = std::ranges::lower_bound(all, time, {}, &Row::time) - all.begin();
  return all.first(earlier).last(std::min(earlier, longest));
}

PastRows PastRows::without_held_out() const {
  std::vector<Row> rows = rows_;
  std::erase_if(rows, [](const Row& row) { return row.is_held_out != 0; });
  return {std::move(rows), values_, width_};
}

PastRows PastRows::after(const PastRows& earlier) const {
  const auto identity = [](const PastRows& owner, const Row& row) {
    const std::span<const Key> values = owner.values_of(row);
    return std::tuple(row.user, row.time, std::vector(values.begin(), values.end()));
  };
  std::map<std::tuple<Key, double, std::vector<Key>>, size_t> copies;
  for (const Row& row : rows_) ++copies[identity(*this, row)];

  std::vector<Row> rows;
  std::vector<Key> values = values_;
  for (const Row& row : earlier.rows_) {
    if (const auto own = copies.find(identity(earlier, row)); own != copies.end() && own->second > 0) {
      --own->second;
      continue;
    }
    rows.push_back({row.user, row.time, static_cast<uint32_t>(values.size())});
    std::ranges::copy(earlier.values_of(row), std::back_inserter(values));
  }
  rows.insert(rows.end(), rows_.begin(), rows_.end());
  return {std::move(rows), std::move(values), width_};
}

std::string PastRows::to_bytes() const { return ByteWriter().put_array(rows_).put_array(values_).take(); }

PastRows PastRows::from_bytes(std::string_view bytes, const Schema& schema) {
  ByteReader in(bytes);
  auto rows = in.get_array<std::vector<Row>>();
  auto values = in.get_array<std::vector<Key>>();
  in.finish();
  const size_t width = history_slots(schema).size();
  const auto is_damaged = [&](const Row& row) {
    return row.first_value + width > values.size() || std::isnan(row.time);
  };
  if (std::ranges::any_of(rows, is_damaged)) throw IoError("the stored histories are damaged");
  return {std::move(rows), std::move(values), width};
}

}  // namespace rectool
