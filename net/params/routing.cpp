#include "net/params/routing.h"

#include "core/data/key_numbering.h"

namespace rectool {

Routing::Routing(const KeySets& keys, size_t servers)
    : by_server_(servers, KeySets(keys.size())), places_(servers, std::vector<std::vector<uint32_t>>(keys.size())) {
  for (size_t table = 0; table < keys.size(); ++table) {
    for (size_t place = 0; place < keys[table].size(); ++place) {
      const size_t server = range_of(keys[table][place], servers);
      by_server_[server][table].push_back(keys[table][place]);
      places_[server][table].push_back(place);
    }
  }
}

void Routing::put_change(ByteWriter& writer, size_t server, const Layout& layout, const float* dense,
                         BatchRows& rows) const {
  const DenseRange range = dense_range_of(layout, server, by_server_.size());
  size_t bytes = sizeof(float) * range.count + 64;
  for (size_t table = 0; table < layout.tables.size(); ++table) {
    bytes += (places_[server][table].size() + 1) * (sizeof(Key) + sizeof(float) * layout.tables[table].width());
  }
  writer.reserve(bytes);
  writer.put_array(std::span(dense + range.first, range.count));
  put_keys(writer, by_server_[server]);
  for (size_t table = 0; table < layout.tables.size(); ++table) {
    const Matrix gradients = rows.gradients(table);
    for (const uint32_t place : places_[server][table]) writer.append(std::span(gradients.row(place), gradients.cols));
  }
}

void Routing::get_weights(ByteReader& reader, size_t server, BatchRows& rows) const {
  for (size_t table = 0; table < places_[server].size(); ++table) {
    const Matrix weights = rows.weights(table);
    for (const uint32_t place : places_[server][table]) reader.take(std::span(weights.row(place), weights.cols));
  }
}

void ChangeSum::set(std::span<ByteReader> changes, const Layout& layout, DenseRange range) {
  dense.resize(range.count);
  std::vector<KeySets> given;
  for (ByteReader& change : changes) {
    change.expect_length(range.count);
    given.empty() ? change.take(std::span(dense)) : add_floats(change, dense);
    given.push_back(get_keys(change, layout));
  }

  keys.assign(layout.tables.size(), {});
  KeyNumbering numbering;
  for (size_t table = 0; table < keys.size(); ++table) {
    numbering.restart();
    // From here on, each key is its row in the sum.
    for (KeySets& sets : given) {
      std::vector<uint32_t> numbers(sets[table].size());
      numbering.number(sets[table], numbers);
      std::ranges::copy(numbers, sets[table].begin());
    }
    keys[table].assign(numbering.keys().begin(), numbering.keys().end());
  }
  rows.reshape(layout, keys);
  std::fill_n(rows.all_gradients().data, rows.all_gradients().cols, 0.0F);
  counts.assign(rows.count(), 0);

  for (size_t i = 0; i < changes.size(); ++i) {
    for (size_t table = 0; table < keys.size(); ++table) {
      const Matrix sums = rows.gradients(table);
      for (const uint64_t row : given[i][table]) {
        add_floats(changes[i], {sums.row(row), sums.cols});
        ++counts[rows.first_row(table) + row];
      }
    }
    changes[i].finish();
  }
}

}  // namespace rectool
