#include "net/params/remote_store.h"

namespace rectool {

void set_up_servers(Client& client, const ShardSetup& model) {
  ShardSetup setup = model;
  setup.servers = client.servers();
  for (setup.server = 0; setup.server < setup.servers && client.is_leader(); ++setup.server) {
    client.await(client.send(setup.server, MessageType::kSetup, encode(setup)));
  }
  client.barrier();
}

RemoteStore::RemoteStore(const ShardSetup& model, Client& client, Backend& backend)
    : ParameterStore(model.layout, model.optimizers),
      client_(client),
      backend_(backend),
      synchronous_(model.teams == 1),
      has_team_(model.teams < client.size()),
      dense_versions_(client.servers()) {
  require_dense_memory(layout().dense_size(), 4);  // weights, gradient, and a message of each
  dense_.resize(layout().dense_size());
  dense_gradient_.resize(dense_.size());
  parameters_ = {dense_.data(), dense_gradient_.data()};
  set_up_servers(client, model);
}

template <class Write>
RemoteStore::Tickets RemoteStore::ask_all(MessageType type, const Write& write) {
  return client_.send_to_all(type, [&](size_t server) {
    ByteWriter writer;
    write(writer, server);
    return writer.take();
  });
}

void RemoteStore::await_all(Tickets& tickets) {
  for (const Client::Ticket ticket : std::exchange(tickets, {})) client_.await(ticket);
}

Parameters& RemoteStore::pull(const KeySets& keys, Access access) {
  // A push of this worker alone is applied before its next request anyway.
  if (synchronous_ || has_team_) finish_push();
  const Routing& routing = routing_.emplace(keys, client_.servers());
  const Tickets tickets = ask_all(MessageType::kPull, [&](ByteWriter& writer, size_t server) {
    put_keys(writer.put(static_cast<uint64_t>(access)).put(dense_versions_[server]), routing.keys_of(server));
  });
  parameters_.rows.reshape(layout(), keys);
  parameters_.unseen.assign(keys.size(), 0);
  for (size_t server = 0; server < client_.servers(); ++server) {
    const Payload reply = client_.await(tickets[server]);
    ByteReader reader = reply.reader();
    const DenseRange range = dense_range_of(layout(), server, client_.servers());
    dense_versions_[server] = reader.get<uint64_t>();
    reader.take(std::span(dense_).subspan(range.first, reader.get_up_to(range.count)));
    reader.expect_length(keys.size());
    for (uint64_t& unseen : parameters_.unseen) unseen += reader.get<uint64_t>();
    routing.get_weights(reader, server, parameters_.rows);
    reader.finish();
  }
  return parameters_;
}

void RemoteStore::push(const Update& update) {
  if (!has_team_ && update.weight == 0) return;
  finish_push();
  const bool whole_gradient = !synchronous_ && optimizers().clip_norm;
  const double squares = whole_gradient ? gradient_squares(backend_, layout(), {0, dense_.size()},
                                                           parameters_.dense_gradient, parameters_.rows)
                                        : 0;
  ++pushes_sent_;
  push_ = ask_all(MessageType::kPush, [&](ByteWriter& writer, size_t server) {
    writer.put(update.rate_factor).put(update.weight).put(squares);
    routing_->put_change(writer, server, layout(), parameters_.dense_gradient, parameters_.rows);
  });
}

// Afterwards each server has the whole of the last step, ahead of this worker's next request.
void RemoteStore::finish_push() {
  await_all(apply_);
  if (push_.empty() || !synchronous_ || !optimizers().clip_norm) return await_all(push_);
  double squares = 0;
  for (const Client::Ticket ticket : std::exchange(push_, {})) squares += client_.await(ticket).reader().get<double>();
  apply_ = ask_all(MessageType::kApply, [&](ByteWriter& writer, size_t) { writer.put(squares); });
}

void RemoteStore::drain() {
  finish_push();
  for (const Client::Ticket ticket : ask_all(MessageType::kAudit, [](ByteWriter&, size_t) {})) {
    if (const auto applied = client_.await(ticket).reader().get<uint64_t>(); applied != pushes_sent_) {
      throw ClusterError("the counts of updates do not match: worker {} sent {} pushes, and server {} applied {}",
                         client_.rank(), pushes_sent_, ticket.server, applied);
    }
  }
  client_.barrier();
}

uint64_t RemoteStore::drop_idle_rows(size_t table, uint64_t steps) {
  uint64_t dropped = 0;
  if (client_.is_leader()) {
    const auto write = [&](ByteWriter& writer, size_t) { writer.put<uint64_t>(table).put(steps); };
    for (const Client::Ticket ticket : ask_all(MessageType::kDropRows, write))
      dropped += client_.await(ticket).reader().get<uint64_t>();
  }
  return client_.gather_values(dropped).front();
}

void RemoteStore::share_imported() { client_.barrier(); }

std::vector<float> RemoteStore::export_dense() {
  std::vector<float> planes((1 + state_size(optimizers().dense.kind)) * dense_.size());
  for (const Client::Ticket ticket : ask_all(MessageType::kExportDense, [](ByteWriter&, size_t) {})) {
    const Payload reply = client_.await(ticket);
    ByteReader reader = reply.reader();
    const DenseRange range = dense_range_of(layout(), ticket.server, client_.servers());
    for (size_t plane = 0; plane <= state_size(optimizers().dense.kind); ++plane) {
      reader.get_into(std::span(planes).subspan(plane * dense_.size() + range.first, range.count));
    }
  }
  return planes;
}

void RemoteStore::import_dense(std::span<const float> planes, uint64_t step) {
  Tickets tickets = ask_all(MessageType::kImportDense, [&](ByteWriter& writer, size_t server) {
    const DenseRange range = dense_range_of(layout(), server, client_.servers());
    writer.put(step);
    for (size_t plane = 0; plane <= state_size(optimizers().dense.kind); ++plane) {
      writer.put_array(planes.subspan(plane * dense_.size() + range.first, range.count));
    }
  });
  await_all(tickets);
}

Payload RemoteStore::fetch_rows(size_t server, size_t table, uint64_t first, size_t count) {
  return client_.await(client_.send(server, MessageType::kExportRows,
                                    ByteWriter().put<uint64_t>(table).put(first).put<uint64_t>(count).take()));
}

uint64_t RemoteStore::row_count(size_t table) {
  uint64_t rows = 0;
  for (size_t server = 0; server < client_.servers(); ++server)
    rows += fetch_rows(server, table, 0, 0).reader().get<uint64_t>();
  return rows;
}

// Merges the servers' sorted rows, holding one block of each. So a checkpoint does not show how many there were.
void RemoteStore::export_rows(size_t table, const std::function<void(const RowBlock&)>& take) {
  struct Cursor {
    size_t server;
    uint64_t fetched = 0;
    RowBlock block;
    size_t at = 0;
  };
  const size_t floats = row_floats(table);
  const auto refill = [&](Cursor& cursor) {
    const Payload reply = fetch_rows(cursor.server, table, cursor.fetched, rows_per_block(floats));
    ByteReader reader = reply.reader();
    reader.get<uint64_t>();
    cursor.block = get_rows(reader, floats);
    cursor.fetched += cursor.block.keys.size();
    cursor.at = 0;
  };
  const auto exhausted = [](const Cursor& cursor) { return cursor.block.keys.empty(); };

  std::vector<Cursor> cursors;
  for (size_t server = 0; server < client_.servers(); ++server) refill(cursors.emplace_back(Cursor{server}));
  std::erase_if(cursors, exhausted);
  RowBlock merged;
  while (!cursors.empty()) {
    const auto least =
        std::ranges::min_element(cursors, {}, [](const Cursor& cursor) { return cursor.block.keys[cursor.at]; });
    merged.append(least->block, least->at, floats);
    if (++least->at == least->block.keys.size()) refill(*least);
    if (exhausted(*least)) cursors.erase(least);
    if (cursors.empty() || merged.keys.size() == rows_per_block(floats)) take(std::exchange(merged, {}));
  }
}

void RemoteStore::import_rows(size_t table, const RowBlock& rows) {
  std::vector<RowBlock> blocks(client_.servers());
  for (size_t i = 0; i < rows.keys.size(); ++i)
    blocks[range_of(rows.keys[i], blocks.size())].append(rows, i, row_floats(table));
  Tickets tickets = ask_all(MessageType::kImportRows, [&](ByteWriter& writer, size_t server) {
    put_rows(writer.put<uint64_t>(table), blocks[server]);
  });
  await_all(tickets);
}

}  // namespace rectool
