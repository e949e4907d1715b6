#pragma once

#include "core/params/shard.h"
#include "net/transport/wire.h"

// This file says how a model, its keys and its rows are encoded.
namespace rectool {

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
  // One push from each worker of a team makes a step. The steps of the other teams come between its pull and its push.
  size_t teams = 1;

  DenseRange range() const { return dense_range_of(layout, server, servers); }
};

std::string encode(const ShardSetup& setup);
ShardSetup decode_setup(const Payload& payload);

void put_optimizer(ByteWriter& writer, const Optimizer& o);
Optimizer get_optimizer(ByteReader& reader);

void put_keys(ByteWriter& writer, const KeySets& keys);
// Refuses keys whose rows would not fit in a message.
KeySets get_keys(ByteReader& reader, const Layout& layout);

// Adds the next floats of a message to `sums`.
void add_floats(ByteReader& reader, std::span<float> sums);

void put_rows(ByteWriter& writer, const RowBlock& block);
RowBlock get_rows(ByteReader& reader, size_t row_floats);

}  // namespace rectool
