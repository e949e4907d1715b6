#include "net/geo_store.h"

#include "net/remote_store.h"

namespace rectool {

GeoStore::GeoStore(const ShardSetup& model, size_t geo_step, Client& client, Backend& backend, ThreadPool& pool)
    : LocalStore(model.layout, model.optimizers, model.seed, backend, pool), client_(client), geo_step_(geo_step) {
  set_up_servers(client, model);
  start_period();
}

void GeoStore::start_period() {
  batches_ = 0;
  trained_ = false;
  dense_before_.assign(shard().dense().data, shard().dense().data + layout().dense_size());
  rows_before_.clear();
  for (const TableLayout& table : layout().tables) rows_before_.emplace_back(table, 0, 0);
}

Parameters& GeoStore::pull(const KeySets& keys, Access access) {
  Parameters& parameters = LocalStore::pull(keys, access);
  for (size_t table = 0; table < keys.size() && access == Access::kTrain; ++table) {
    const Matrix weights = parameters.rows.weights(table);
    found_.resize(weights.rows);
    rows_before_[table].locate(keys[table], true, found_);
    for (size_t i = 0; i < weights.rows; ++i) {
      const bool is_new = std::exchange(Table::header(found_[i]).step, 1) == 0;
      if (is_new) std::copy_n(weights.row(i), weights.cols, found_[i]);
    }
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

// Takes back this worker's own changes, and adds the merged ones: the same sums on every replica.
void GeoStore::exchange() {
  std::vector<float> dense_change(dense_before_.size());
  float* const dense = shard().dense().data;
  for (size_t i = 0; i < dense_change.size(); ++i)
    dense_change[i] = std::exchange(dense[i], dense_before_[i]) - dense_before_[i];
  BatchRows row_changes;
  const Routing routing(rewind_rows(row_changes), client_.servers());

  std::vector<Client::Ticket> tickets;
  for (size_t server = 0; server < client_.servers(); ++server) {
    ByteWriter writer;
    routing.put_change(writer.put<uint64_t>(trained_ ? 1 : 0), server, layout(), dense_change.data(), row_changes);
    tickets.push_back(client_.send(server, MessageType::kExchange, writer.take()));
  }
  for (const Client::Ticket ticket : tickets) {
    add_merged(client_.await(ticket).reader(), dense_range_of(layout(), ticket.server, client_.servers()));
  }
  start_period();
}

KeySets GeoStore::rewind_rows(BatchRows& changes) {
  KeySets keys;
  for (const Table& table : rows_before_) {
    std::vector<Key>& touched = keys.emplace_back();
    for (size_t i = 0; i < table.size(); ++i) touched.push_back(Table::header(table.row(i)).key);
  }
  changes.reshape(layout(), keys);
  for (size_t table = 0; table < keys.size(); ++table) {
    const Matrix change = changes.gradients(table);
    found_.resize(change.rows);
    shard().table(table).locate(keys[table], false, found_);
    for (size_t i = 0; i < change.rows; ++i) {
      // A row with momentum goes the rest of its way now, or it would drift on this replica alone.
      optimizers().sparse.catch_up(found_[i], change.cols, UINT64_MAX);
      const float* before = rows_before_[table].row(i);
      for (size_t c = 0; c < change.cols; ++c) change(i, c) = std::exchange(found_[i][c], before[c]) - before[c];
    }
  }
  return keys;
}

void GeoStore::add_merged(ByteReader reader, DenseRange range) {
  ChangeSum merged;
  merged.set({&reader, 1}, layout(), range);
  for (size_t i = 0; i < range.count; ++i) shard().dense()(0, range.first + i) += merged.dense[i];
  for (size_t table = 0; table < merged.keys.size(); ++table) {
    const Matrix change = merged.rows.gradients(table);
    found_.resize(change.rows);
    shard().table(table).locate(merged.keys[table], true, found_);
    for (size_t i = 0; i < change.rows; ++i) {
      for (size_t c = 0; c < change.cols; ++c) found_[i][c] += change(i, c);
    }
  }
}

// Rank 0 has loaded a checkpoint, which may come from another mode, and passes it on a block at a time.
void GeoStore::share_imported() {
  const std::string head = client_.broadcast(ByteWriter().put(shard().step()).put_array(export_dense()).take());
  ByteReader dense(head);
  const auto step = dense.get<uint64_t>();
  import_dense(dense.get_array<std::vector<float>>(), step);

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
    if (client_.leads()) export_rows(table, pass_on);
    while (pass_on({})) {
    }
    for (size_t i = 0; i < rows.size(); ++i) optimizers().sparse.catch_up(rows.row(i), rows.width(), UINT64_MAX);
  }
  start_period();
}

}  // namespace rectool
