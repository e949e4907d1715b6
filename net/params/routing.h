#pragma once

#include "core/params/key_ranges.h"
#include "net/params/model_messages.h"

// How a change to the parameters is divided among the servers, and added up there.
namespace rectool {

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
