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
      synchronous_(model.synchronous),

      dense_versions_(client.servers()) {
  require_dense_memory(layout().dense_size(), 4);  // weights, gradient, and a message of each
  dense_.resize(layout().dense_size());
  dense_gradient_.resize(dense_.size());
  parameters_ = {dense_.data(), dense_gradient_.data()};
  set_up_servers(client, model);
}

template <class Write>
RemoteStore::Tickets RemoteStore::ask_all(MessageType type, const Write& write) {
  Tickets tickets;
  for (size_t server = 0; server < client_.servers(); ++server) {
    ByteWriter writer;
    write(writer, server);
    tickets.push_back(client_.send(server, type, writer.take()));
  }
  return tickets;
}

void RemoteStore::await_all(Tickets& tickets) {
  for (const Client::Ticket ticket : std::exchange(tickets, {})) client_.await(ticket);
}

RemoteStore::Pull RemoteStore::start_pull(const KeySets& keys, Access access) {
  Pull pull{keys, Routing(keys, client_.servers())};
  pull.tickets = ask_all(MessageType::kPull, [&](ByteWriter& writer, size_t server) {
    put_keys(writer.put(static_cast<uint64_t>(access)).put(dense_versions_[server]), pull.routing.keys_of(server));
  });
  return pull;
}

Parameters& RemoteStore::pull(const KeySets& keys, Access access) {
  if (synchronous_) finish_push();
  Pull pull = start_pull(keys, access);
  finish_pull(pull, parameters_.rows);
  routing_ = std::move(pull.routing);
  return parameters_;
}

void RemoteStore::finish_pull(const Pull& pull, BatchRows& rows) {
  rows.reshape(layout(), pull.keys);
  parameters_.unseen.assign(pull.keys.size(), 0);
  for (size_t server = 0; server < client_.servers(); ++server) {
    const Payload reply = client_.await(pull.tickets[server]);
    ByteReader reader = reply.reader();
    const DenseRange range = dense_range_of(layout(), server, client_.servers());
    dense_versions_[server] = reader.get<uint64_t>();
    reader.take(std::span(dense_).subspan(range.first, reader.get_up_to(range.count)));
    reader.expect_length(pull.keys.size());
    for (uint64_t& unseen : parameters_.unseen) unseen += reader.get<uint64_t>();
    pull.routing.get_weights(reader, server, rows);
    reader.finish();
  }
}

RemoteStore::Tickets RemoteStore::start_push(const Update& update, double squares, const Routing& routing,
                                             BatchRows& rows) {
  ++pushes_sent_;
  return ask_all(MessageType::kPush, [&](ByteWriter& writer, size_t server) {
    writer.put(update.rate_factor).put(update.weight).put(squares);
    routing.put_change(writer, server, layout(), parameters_.dense_gradient, rows);
  });
}

void RemoteStore::push(const Update& update) {
  if (!synchronous_ && update.weight == 0) return;
  finish_push();
  const bool whole_gradient = !synchronous_ && optimizers().clip_norm;
  const double squares = whole_gradient ? gradient_squares(backend_, layout(), {0, dense_.size()},
                                                           parameters_.dense_gradient, parameters_.rows)
                                        : 0;
  push_ = start_push(update, squares, *routing_, parameters_.rows);
}

std::vector<KeySets> RemoteStore::parts_of(const KeySets& keys) const {
  return cut_into_parts(keys, [&](size_t table) {
    return client_.servers() * ceil_div(kPartBytes, layout().tables[table].width() * sizeof(float));
  });
}

void RemoteStore::create_rows(const KeySets& keys) {
  if (client_.is_leader()) {
    for (const KeySets& part : parts_of(keys)) pull(part, Access::kTrain);
  }
  client_.barrier();
}

std::span<float* const> RemoteStore::borrow_rows(const KeySets& keys) {
  const std::vector<KeySets> parts = parts_of(keys);
  parts_in_use_ = parts.size();
  borrowed_parts_.resize(std::max(borrowed_parts_.size(), parts.size()));
  borrowed_.clear();
  for (size_t asked = 0, done = 0; done < parts.size(); ++done) {
    for (; asked < std::min(parts.size(), done + kPartsInFlight); ++asked) {
      borrowed_parts_[asked].pull = start_pull(parts[asked], Access::kTrain);
    }
    BatchRows& rows = borrowed_parts_[done].rows;
    finish_pull(*borrowed_parts_[done].pull, rows);
    borrowed_parts_[done].weights_before.assign(rows.all_weights().begin(), rows.all_weights().end());
    for (size_t table = 0; table < keys.size(); ++table) {
      for (size_t i = 0; i < rows.weights(table).rows; ++i) borrowed_.push_back(rows.weights(table).row(i));
    }
  }
  return borrowed_;
}

// To SGD with a rate of 1, a change is the gradient with its sign turned.
void RemoteStore::commit_rows(float share) {
  std::deque<Tickets> pushes;
  for (BorrowedRows& part : std::span(borrowed_parts_).first(std::exchange(parts_in_use_, 0))) {
    std::ranges::transform(part.weights_before, part.rows.all_weights(), part.rows.all_gradients().data, std::minus());
    pushes.push_back(start_push({.rate_factor = share, .weight = 1}, 0, part.pull->routing, part.rows));
    for (; pushes.size() >= kPartsInFlight; pushes.pop_front()) await_all(pushes.front());
  }
  for (Tickets& tickets : pushes) await_all(tickets);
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

size_t RemoteStore::row_floats(size_t table) const {
  return layout().tables[table].width() * (1 + state_size(optimizers().sparse.kind));
}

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
    blocks[server_of(rows.keys[i], blocks.size())].append(rows, i, row_floats(table));
  Tickets tickets = ask_all(MessageType::kImportRows, [&](ByteWriter& writer, size_t server) {
    put_rows(writer.put<uint64_t>(table), blocks[server]);
  });
  await_all(tickets);
}

}  // namespace rectool
