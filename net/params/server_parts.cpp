#include "net/params/server_parts.h"

#include "core/checkpoint/checkpoint.h"

namespace rectool {
namespace {

class ShardRows final : public RowStore {
 public:
  ShardRows(const ShardSetup& setup, Shard& shard) : RowStore(setup.layout, setup.optimizers), shard_(shard) {}

  uint64_t row_count(size_t table) override { return shard_.table(table).size(); }
  void export_rows(size_t table, const std::function<void(const RowBlock&)>& take) override {
    shard_.export_rows(table, take);
  }
  void import_rows(size_t table, const RowBlock& rows) override { shard_.import_rows(table, rows); }

 private:
  Shard& shard_;
};

std::string say_whether_found(const std::optional<Path>& directory) {
  return ByteWriter().put<uint64_t>(directory ? 1 : 0).take();
}

const Path& require_found(const std::optional<Path>& directory) {
  if (!directory) throw IoError("the checkpoint's directory has gone from under this server's --checkpoint-root");
  return *directory;
}

}  // namespace

std::vector<Payload> RemoteParts::ask_if_all_find(MessageType type, const std::string& request) {
  const auto ask = [&](bool only_looks) {
    const std::vector<Client::Ticket> tickets = client_.send_to_all(
        type, [&](size_t /*server*/) { return ByteWriter().put<uint64_t>(only_looks ? 1 : 0).take() + request; });
    std::vector<Payload> replies;
    for (const Client::Ticket ticket : tickets) replies.push_back(client_.await(ticket));
    return replies;
  };
  const auto has_found = [](const Payload& reply) { return reply.reader().get_up_to(true); };
  return std::ranges::all_of(ask(true), has_found) ? ask(false) : std::vector<Payload>();
}

std::optional<std::vector<FileDigest>> RemoteParts::write_parts(const DraftMark& mark) {
  std::vector<FileDigest> files;
  for (const Payload& reply : ask_if_all_find(MessageType::kWritePart, ByteWriter().put(mark).take())) {
    for (ByteReader reader = reply.reader(); !reader.done();)
      files.push_back({reader.get_text(), reader.get<uint64_t>(), reader.get_text()});
  }
  return files.empty() ? std::nullopt : std::optional(files);
}

std::string write_own_part(ByteReader& request, std::span<const Path> roots, const ShardSetup& setup, Shard& shard) {
  const bool only_looks = request.get_up_to(true);
  const auto mark = request.get<DraftMark>();
  const std::optional<Path> draft = find_draft(roots, mark);
  if (only_looks) return say_whether_found(draft);
  ShardRows rows(setup, shard);
  ByteWriter reply;
  for (const FileDigest& file :
       Checkpoint::save_part(require_found(draft), rows, {setup.server, setup.servers}, mark.step))
    reply.put_array(file.name).put(file.bytes).put_array(file.sample);
  return reply.take();
}

std::optional<uint64_t> RemoteParts::load_parts(const RowsToLoad& rows) {
  ByteWriter request;
  request.put(rows.saved_step).put(rows.manifest_hash).put(rows.loading.step);
  if (rows.loading.saved_optimizers) put_optimizer(request, rows.loading.saved_optimizers->sparse);
  std::optional<uint64_t> loaded;
  for (const Payload& reply : ask_if_all_find(MessageType::kLoadParts, request.take()))
    loaded = loaded.value_or(0) + reply.reader().get<uint64_t>();
  return loaded;
}

std::string load_own_parts(ByteReader& request, std::span<const Path> roots, const ShardSetup& setup, Shard& shard) {
  const bool only_looks = request.get_up_to(true);
  RowsToLoad wanted{request.get<uint64_t>(), request.get<uint64_t>(), {request.get<uint64_t>()}};
  if (!request.done()) wanted.loading.saved_optimizers.emplace().sparse = get_optimizer(request);
  const std::optional<Path> directory = find_saved(roots, wanted);
  if (only_looks) return say_whether_found(directory);
  ShardRows rows(setup, shard);
  const Checkpoint checkpoint(require_found(directory));
  return ByteWriter().put(checkpoint.load_rows(rows, wanted.loading, {setup.server, setup.servers})).take();
}

}  // namespace rectool
