#pragma once

#include <string>
#include <vector>

#include "core/checkpoint/parts.h"
#include "net/params/model_messages.h"
#include "net/transport/client.h"

namespace rectool {

// Both ends of the requests with which servers write and load their parts of a checkpoint. Each request is sent twice:
// first only to learn whether every server finds the directory.

class RemoteParts final : public PartServers {
 public:
  explicit RemoteParts(Client& client) : client_(client) {}

  std::optional<std::vector<FileDigest>> write_parts(const DraftMark& mark) override;
  std::optional<uint64_t> load_parts(const RowsToLoad& rows) override;

 private:
  // Gives the replies, or none if some server does not find the directory.
  std::vector<Payload> ask_if_all_find(MessageType type, const std::string& request);

  Client& client_;
};

// These answer a request.
std::string write_own_part(ByteReader& request, std::span<const Path> roots, const ShardSetup& setup, Shard& shard);
std::string load_own_parts(ByteReader& request, std::span<const Path> roots, const ShardSetup& setup, Shard& shard);

}  // namespace rectool
