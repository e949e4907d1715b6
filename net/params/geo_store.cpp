#include "net/params/geo_store.h"

#include "net/params/remote_store.h"

namespace rectool {

GeoStore::GeoStore(const ShardSetup& model, size_t geo_step, Client& client, Backend& backend, ThreadPool& pool)
    : LocalStore(model.layout, model.optimizers, model.seed, backend, pool), client_(client), geo_step_(geo_step) {
  set_up_servers(client, model);
  for (const TableLayout& table : layout().tables)
    rows_before_.push_back(Table::uninitialized(table, layout().tables.size()));
  start_period();
}

void GeoStore::start_period() {
  batches_ = 0;
  trained_ = false;
  dense_before_.assign(shard().dense().data, shard().dense().data + layout().dense_size());
  for (Table& table : rows_before_) table.clear();
}

void GeoStore::remember(size_t table, std::span<const Key> keys, ConstMatrix rows) {
  found_.resize(keys.size());
  Table& before = rows_before_[table];
  before.find(keys, found_);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (found_[i] != nullptr) continue;
    before.create_missing(keys.subspan(i, 1), std::span(found_).subspan(i, 1));
    std::copy_n(rows.row(i), before.width(), found_[i]);
  }
}

Parameters& GeoStore::pull(const KeySets& keys, Access access) {
  Parameters& parameters = LocalStore::pull(keys, access);
  for (size_t table = 0; table < keys.size() && access == Access::kTrain; ++table) {
    remember(table, keys[table], parameters.rows.weights(table));
  }
  return parameters;
}

void GeoStore::push(const Update& update) {
  LocalStore::push(update);
  trained_ = trained_ || update.weight > 0;
  if (++batches_ == geo_step_) exchange();
}

void GeoStore::drain() {
  if (batches_ > 0) exchange();
}

uint64_t GeoStore::drop_idle_rows(size_t table, uint64_t steps) {
  for (size_t server = 0; server < client_.servers() && client_.is_leader(); ++server) {
    client_.await(client_.send(server, MessageType::kDropVelocities,
                               ByteWriter().put<uint64_t>(table).put(job_step_).put(steps).take()));
  }
  return shard().table(table).drop_idle(job_step_, steps);
}

// Undoes this worker's own changes and adds the merged ones, so that every replica makes the same sums.
void GeoStore::exchange() {
  const uint64_t step = job_step_ + batches_ * client_.size();
  const size_t servers = client_.servers();
  std::vector<MessageRows> parts(servers, MessageRows(rows_before_.size()));
  for (size_t table = 0; table < rows_before_.size(); ++table) {
    for (uint32_t number = 0; number < rows_before_[table].size(); ++number) {
      parts[range_of(Table::header(rows_before_[table].row(number)).key, parts.size())][table].push_back(number);
    }
  }

  const std::vector<Client::Ticket> tickets = client_.send_to_all(MessageType::kExchange, [&](size_t server) {
    return extract_delta(parts[server], dense_range_of(layout(), server, servers), step);
  });
  for (const Client::Ticket ticket : tickets)
    add_merged(client_.await(ticket).reader(), dense_range_of(layout(), ticket.server, servers), step);
  start_period();
}

// Restores a part of the replica, and gives the message that says how it had changed.
std::string GeoStore::extract_delta(const MessageRows& part, DenseRange range, uint64_t step) {
  ByteWriter writer;
  const auto put_change = [&](float* now, const float* before, size_t count) {
    change_.resize(count);
    for (size_t i = 0; i < count; ++i) change_[i] = now[i] - before[i];
    std::copy_n(before, count, now);
    writer.append(std::span(change_));
  };
  KeySets keys(part.size());
  size_t floats = range.count;
  for (size_t table = 0; table < part.size(); ++table) {
    for (const uint32_t number : part[table]) keys[table].push_back(Table::header(rows_before_[table].row(number)).key);
    floats += (keys[table].size() + 1) * (rows_before_[table].width() + 2);
  }
  writer.reserve((floats + 6) * sizeof(float));
  writer.put<uint64_t>(trained_ ? 1 : 0).put(step).put<uint64_t>(range.count);
  put_change(shard().dense().data + range.first, dense_before_.data() + range.first, range.count);
  put_keys(writer, keys);
  for (size_t table = 0; table < part.size(); ++table) {
    const Table& before = rows_before_[table];
    found_.resize(keys[table].size());
    shard().table(table).locate(keys[table], false, found_);
    for (size_t i = 0; i < found_.size(); ++i) {
      // A row with momentum goes the rest of its way now, or it would drift on this replica alone.
      apply_catch_up(found_[i], before.width(), optimizers().sparse.catch_up_after(UINT64_MAX));
      put_change(found_[i], before.row(part[table][i]), before.width());
    }
  }
  return writer.take();
}

void GeoStore::add_merged(ByteReader reader, DenseRange range, uint64_t step) {
  reader.expect_length(range.count);
  add_floats(reader, {shard().dense().data + range.first, range.count});
  const KeySets keys = get_keys(reader, layout());
  for (size_t table = 0; table < keys.size(); ++table) {
    found_.resize(keys[table].size());
    shard().table(table).locate(keys[table], true, found_);
    for (float* row : found_) {
      add_floats(reader, {row, rows_before_[table].width()});
      Table::header(row).step = step;
      job_step_ = step;
    }
  }
  reader.finish();
}

// Rank 0 has loaded a checkpoint, which may come from another mode, and passes it on a block at a time.
void GeoStore::share_imported() {
  const std::string head = client_.broadcast(ByteWriter().put(shard().step()).put_array(export_dense()).take());
  ByteReader dense(head);
  job_step_ = dense.get<uint64_t>();
  import_dense(dense.get_array<std::vector<float>>(), job_step_);

  for (size_t table = 0; table < layout().tables.size(); ++table) {
    const Table& rows = shard().table(table);
    const auto pass_on = [&](const RowBlock& block) {
      ByteWriter writer;
      put_rows(writer, block);
      const std::string bytes = client_.broadcast(writer.take());
      ByteReader reader(bytes);
      const RowBlock received = get_rows(reader, rows.row_floats());
      import_rows(table, received);
      return !received.keys.empty();
    };
    if (client_.is_leader()) export_rows(table, pass_on);
    while (pass_on({})) {
    }
    for (size_t i = 0; i < rows.size(); ++i)
      apply_catch_up(rows.row(i), rows.width(), optimizers().sparse.catch_up_after(UINT64_MAX));
  }
  start_period();
}

}  // namespace rectool
