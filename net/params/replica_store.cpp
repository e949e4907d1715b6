#include "net/params/replica_store.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "net/params/change_share.h"

namespace rectool {
namespace {

// Many rows travel in parts of about this size, which stay in the cache from one copy to the next.
constexpr size_t kPartBytes = size_t{1} << 19;
constexpr size_t kPartsInFlight = 4;
constexpr size_t kMaxRunBytes = size_t{1} << 17;
constexpr double kMaxFrequencyRatioInRun = 1.25;
constexpr size_t kTypicalRows = 128;
constexpr double kAnyMovement = std::numeric_limits<double>::min();

// Takes the rows at evenly spaced points of the cumulative frequency.
std::vector<float*> typical_rows(std::span<float* const> rows, std::span<const double> frequencies) {
  const double spacing = std::accumulate(frequencies.begin(), frequencies.end(), 0.0) / kTypicalRows;
  std::vector<float*> typical;
  double cumulative = 0;
  for (size_t row = 0; row < rows.size(); ++row) {
    cumulative += frequencies[row];
    while (cumulative > (static_cast<double>(typical.size()) + 0.5) * spacing) typical.push_back(rows[row]);
  }
  return typical;
}

}  // namespace

ReplicaStore::ReplicaStore(const ShardSetup& model, size_t geo_step, Client& client, Backend& backend, ThreadPool& pool)
    : LocalStore(model.layout, model.optimizers, model.seed, backend, pool),
      client_(client),
      pool_(pool),
      geo_step_(geo_step) {}

void ReplicaStore::create_rows(const KeySets& keys, const RowFrequencies& frequencies) {
  std::span<float* const> rest = borrow_rows(keys);
  for (size_t table = 0; table < keys.size(); ++table) {
    const std::span<float* const> rows = rest.first(keys[table].size());
    rest = rest.subspan(rows.size());
    replicas_.push_back({.rows = {rows.begin(), rows.end()},
                         .exchanged = std::vector<float>(rows.size() * width()),
                         .typical = typical_rows(rows, frequencies[table])});
    cut_into_runs(table, frequencies[table]);
  }
  share_imported();
}

void ReplicaStore::cut_into_runs(size_t table, std::span<const double> frequencies) {
  const size_t most = ceil_div(kMaxRunBytes, width() * sizeof(float));
  for (size_t first = 0, end = 0; first < frequencies.size(); first = end) {
    const auto joins = [&](size_t row) { return frequencies[row] * kMaxFrequencyRatioInRun >= frequencies[first]; };
    while (end < std::min(frequencies.size(), first + most) && joins(end)) ++end;
    runs_.push_back({table, first, end - first, frequencies[(first + end) / 2]});
  }
}

void ReplicaStore::commit_rows(double summed_rate) {
  for (RowRun& run : runs_) run.movement += run.frequency * summed_rate;
  if (++steps_ < geo_step_) return;
  exchange(choose_least_movement(), geo_step_ > 0 ? MessageType::kAddTogether : MessageType::kAddAlone,
           Sending::kChanges);
}

// Rows that travel sooner learn better. So they do as long as an exchange stays cheap, as it does on a small text.
double ReplicaStore::choose_least_movement() const {
  constexpr size_t kCheapBytes = size_t{1} << 18;
  constexpr double kNegligibleMovement = 1;
  const auto bytes_from = [&](double movement) {
    size_t rows = 0;
    for (const RowRun& run : runs_) rows += run.movement >= movement ? run.count : 0;
    return rows * width() * sizeof(float);
  };
  double least = ChangeShare::kMaxMovement;
  while (least / 2 >= kNegligibleMovement && bytes_from(least / 2) <= kCheapBytes) least /= 2;
  return least;
}

// In `async`, a run that this worker has just sent may since have been changed by a slower one, so all runs travel.
void ReplicaStore::drain() { exchange(geo_step_ > 0 ? kAnyMovement : 0, MessageType::kAddTogether, Sending::kChanges); }

void ReplicaStore::share_imported() { exchange(0, MessageType::kAddTogether, Sending::kWholeRows); }

std::vector<ReplicaStore::Message> ReplicaStore::plan_messages(double least_movement) const {
  std::vector<Message> messages;
  std::vector<std::optional<size_t>> open(client_.servers());
  for (size_t index = 0; index < runs_.size(); ++index) {
    if (runs_[index].movement < least_movement) continue;
    const size_t server = index % open.size();
    if (!open[server] || messages[*open[server]].bytes >= kPartBytes) {
      open[server] = messages.size();
      messages.push_back({server});
    }
    Message& message = messages[*open[server]];
    message.runs.push_back(index);
    message.bytes += runs_[index].count * width() * sizeof(float) + 3 * sizeof(uint64_t);
  }
  return messages;
}

void ReplicaStore::exchange(double least_movement, MessageType type, Sending sending) {
  steps_ = 0;
  for (Replica& replica : replicas_) replica.direction = mean_direction(replica.typical, width());
  const std::vector<Message> messages = plan_messages(least_movement);
  const size_t most_in_flight = kPartsInFlight * std::max(client_.servers(), pool_.size());
  for (size_t first = 0; first < messages.size(); first += most_in_flight) {
    const std::span<const Message> wave =
        std::span(messages).subspan(first, std::min(most_in_flight, messages.size() - first));
    std::vector<Payload> payloads(wave.size());
    pool_.parallel_for(wave.size(), [&](size_t i) { payloads[i] = encode_runs(wave[i], sending); });
    std::vector<Client::Ticket> tickets;
    for (size_t i = 0; i < wave.size(); ++i)
      tickets.push_back(client_.send(wave[i].server, type, std::move(payloads[i])));
    for (size_t i = 0; i < wave.size(); ++i) payloads[i] = client_.await(tickets[i]);
    pool_.parallel_for(wave.size(), [&](size_t i) { take_sums(wave[i], payloads[i].reader()); });
  }
}

// Whole rows are rank 0's, and replace what the servers have.
std::string ReplicaStore::encode_runs(const Message& message, Sending sending) const {
  const bool is_whole = sending == Sending::kWholeRows;
  ByteWriter writer;
  if (is_whole && !client_.is_leader()) return writer.put<uint64_t>(1).take();
  writer.reserve(message.bytes);
  writer.put<uint64_t>(is_whole ? 1 : 0);
  std::vector<float> change(width());
  for (const size_t index : message.runs) {
    const RowRun& run = runs_[index];
    const Replica& replica = replicas_[run.table];
    const ChangeShare share(run.movement, client_.size());
    writer.put<uint64_t>(index).put<uint64_t>(run.count * width());
    for (size_t row = run.first; row < run.first + run.count; ++row) {
      const std::span<const float> now(replica.rows[row], change.size());
      if (!is_whole) {
        std::transform(now.begin(), now.end(), &replica.exchanged[row * now.size()], change.begin(), std::minus());
        share.apply(change, replicas_[1 - run.table].direction);
      }
      writer.append(is_whole ? now : std::span<const float>(change));
    }
  }
  return writer.take();
}

void ReplicaStore::take_sums(const Message& message, ByteReader reader) {
  const size_t floats = width();
  for (const size_t index : message.runs) {
    RowRun& run = runs_[index];
    Replica& replica = replicas_[run.table];
    reader.take(std::span(replica.exchanged).subspan(run.first * floats, run.count * floats));
    for (size_t row = run.first; row < run.first + run.count; ++row)
      std::copy_n(&replica.exchanged[row * floats], floats, replica.rows[row]);
    run.movement = 0;
  }
  reader.finish();
}

}  // namespace rectool
