#pragma once

#include "core/params/shard.h"
#include "net/wire.h"

// How parameters are divided among servers, and how they travel.
namespace rectool {

// Mixed first, so that small ids spread evenly; and not as a table's index mixes it, or a server's keys would crowd.
inline size_t server_of(Key key, size_t servers) { return (__uint128_t{mix(key ^ kGolden64)} * servers) >> 64; }

inline DenseRange dense_range_of(const Layout& layout, size_t server, size_t servers) {
  const size_t first = layout.dense_size() * server / servers;
  return {first, layout.dense_size() * (server + 1) / servers - first};
}

// All that a server needs to know of a job's model.
struct ShardSetup {
  Layout layout;
  Optimizers optimizers;
  uint64_t seed = 0;
  size_t server = 0;
  size_t servers = 1;
  bool synchronous = true;  // whether one push from every worker makes a step, or each its own

  uint64_t delay = 0;  // how many steps are usually applied between a pull and its push

  DenseRange range() const { return dense_range_of(layout, server, servers); }
};

std::string encode(const ShardSetup& setup);
ShardSetup decode_setup(const Payload& payload);

void put_keys(ByteWriter& writer, const KeySets& keys);
// Refuses keys whose rows would not fit in a message.
KeySets get_keys(ByteReader& reader, const Layout& layout);

// Adds the next floats of a message to `sums`.
void add_floats(ByteReader& reader, std::span<float> sums);

void put_rows(ByteWriter& writer, const RowBlock& block);
RowBlock get_rows(ByteReader& reader, size_t row_floats);

// Each server's keys out of some, and the way back.
class Routing {
 public:
  Routing(const KeySets& keys, size_t servers);

  const KeySets& keys_of(size_t server) const { return by_server_[server]; }

  // Writes a server's part of a change to the parameters: its dense range, its keys and their rows' `gradients`.
  void put_change(ByteWriter& writer, size_t server, const Layout& layout, const float* dense, BatchRows& rows) const;
  // Reads the rows of a server's keys into their places among the `weights`.
  void get_weights(ByteReader& reader, size_t server, BatchRows& rows) const;

 private:
  std::vector<KeySets> by_server_;
  std::vector<std::vector<std::vector<uint32_t>>> places_;  // by server and table: where each key is among all
};

// Changes, as Routing::put_change writes them, added up by key in the order given.
class ChangeSum {
 public:
  void set(std::span<ByteReader> changes, const Layout& layout, DenseRange range);

  std::vector<float> dense;
  KeySets keys;
  BatchRows rows;                // the sums are its `gradients`
  std::vector<uint32_t> counts;  // for each row, how many of the changes had it
};

}  // namespace rectool
