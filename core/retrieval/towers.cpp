#include "core/retrieval/towers.h"

#include <numeric>

namespace rectool {

Tower::Tower(const Graph& graph, Side side, Backend& backend, Passes passes)
    : graph_(graph), operators_(graph.operators), backend_(backend), passes_(passes) {
  const size_t boundary = graph.retrieval->user_operators;
  operators_ = side == Side::kUser ? operators_.first(boundary) : operators_.subspan(boundary);
}

Workspace& Tower::forward(const Batch& batch, Parameters& parameters, std::optional<uint64_t> dropout_seed) {
  if (batch->rows > max_rows_) {
    max_rows_ = batch->rows + batch->rows / 4;
    work_ = std::make_unique<Workspace>(graph_, backend_, max_rows_, passes_);
  }
  work_->begin(batch, parameters, dropout_seed);
  run_forward(operators_, *work_);
  if (dropout_seed) work_->begin_backward();
  return *work_;
}

void Tower::backward() { run_backward(operators_, *work_); }

Towers::Towers(std::shared_ptr<const Graph> graph, Backend& backend, Passes passes)
    : graph_(std::move(graph)),
      backend_(backend),
      user_(*graph_, Side::kUser, backend, passes),
      item_(*graph_, Side::kItem, backend, passes) {}

RowLists Towers::stage(const Lists& lists) const {
  return {backend_.stage(std::span(lists.offsets)), backend_.stage(std::span(lists.values))};
}

// These bags give each own item its repeat weights and its bias.
std::vector<Bag> Towers::own_terms() const {
  std::vector<Bag> bags{{.offsets = repeats_.offsets,
                         .indices = repeats_.values,
                         .rows = items_->value(head().repeat_weights),
                         .gradients = items_->gradient(head().repeat_weights),
                         .entries = batch_->candidates.repeat_weights.values.size()}};
  if (const std::optional<TensorId> bias = head().item_bias) {
    bags.push_back({.indices = softmax_.own.values,
                    .rows = items_->value(*bias),
                    .gradients = items_->gradient(*bias),
                    .table = 1,
                    .entries = batch_->candidates.own.values.size()});
  }
  return bags;
}

// A tensor of one column is packed, so its first rows can be seen as one row.
Matrix Towers::negative_biases(bool gradient) const {
  const Matrix column = gradient ? items_->gradient(*head().item_bias) : items_->value(*head().item_bias);
  return packed(column.data, 1, softmax_.negative_scores.cols);
}

ConstMatrix Towers::user_vectors(size_t rows) {
  if (!head().user_entries) return users_->value(head().user);
  const Matrix vectors = packed(chosen_entries_.reserve(backend_, rows * dim()), rows, dim());
  backend_.gather(backend_.stage(std::span(batch_->entries_of_users)), users_->value(*head().user_entries),
                  assign(vectors));
  return vectors;
}

Matrix Towers::user_gradients() {
  const size_t rows = softmax_.users.rows;
  if (!head().user_entries) return users_->gradient(head().user);
  return packed(chosen_gradients_.reserve(backend_, rows * dim()), rows, dim());
}

void Towers::forward(const RetrievalBatch& batch, Parameters& parameters, uint64_t dropout_seed) {
  batch_ = &batch;
  parameters_ = &parameters;
  const size_t rows = batch.candidates.own.offsets.size() - 1;
  losses_.resize(rows);
  if (rows == 0) return;
  users_ = &user_.forward(batch.users, parameters, dropout_seed);
  items_ = &item_.forward(batch.items, parameters, dropout_seed);

  const Candidates& candidates = batch.candidates;
  const size_t negatives = candidates.negative_log_weights.size();
  const size_t owned = candidates.own.values.size();
  // With a stride that is a power of two, a column would fall into few cache sets.
  const size_t stride = round_up(negatives, 32) + 16;
  softmax_ = {.users = user_vectors(rows),
              .items = items_->value(head().item),
              .negative_scores = {negative_scores_.reserve(backend_, rows * stride), rows, negatives, stride},
              .masked = stage(candidates.masked),
              .own = stage(candidates.own),
              .target_weights = backend_.stage(std::span(candidates.target_weights)),
              .own_scores = own_scores_.reserve(backend_, owned),
              .losses = device_losses_.reserve(backend_, rows)};
  repeats_ = stage(candidates.repeat_weights);

  const Matrix offsets = packed(negative_offsets_.reserve(backend_, negatives), 1, negatives);
  backend_.copy(packed(backend_.stage(std::span(candidates.negative_log_weights)), 1, negatives), assign(offsets));
  if (head().item_bias) backend_.copy(negative_biases(false), add_to(offsets));
  backend_.gemm({.a = softmax_.users,
                 .b = softmax_.items.row_range(0, negatives),
                 .out = assign(softmax_.negative_scores),
                 .transpose_b = true,
                 .bias = offsets.data});
  backend_.embed(own_terms(), packed(softmax_.own_scores, owned, 1));
  backend_.sampled_softmax(softmax_);
  backend_.start_download(packed(softmax_.losses, 1, rows), losses_.data());
}

void Towers::backward() {
  backend_.zero(parameters_->rows.all_gradients());
  if (batch_->users->rows == 0)
    return backend_.zero(packed(parameters_->dense_gradient, 1, graph_->layout.dense_size()));

  const size_t owned = batch_->candidates.own.values.size();
  const ConstMatrix d_negatives = softmax_.negative_scores;
  const std::vector<Bag> terms = own_terms();
  for (const Bag& bag : terms) backend_.zero(bag.gradients);
  if (head().item_bias) backend_.copy(d_negatives, assign(negative_biases(true)));
  backend_.embed_backward(terms, packed(softmax_.own_scores, owned, 1));

  const Matrix d_users = user_gradients();
  const Matrix d_items = items_->gradient(head().item);
  const std::array own_items{Bag{.offsets = softmax_.own.offsets,
                                 .indices = softmax_.own.values,
                                 .values = softmax_.own_scores,
                                 .rows = softmax_.items,
                                 .gradients = d_items,
                                 .entries = owned}};
  backend_.embed(own_items, d_users);
  backend_.gemm({.a = d_negatives, .b = softmax_.items.row_range(0, d_negatives.cols), .out = add_to(d_users)});
  backend_.zero(d_items);
  backend_.embed_backward(own_items, softmax_.users);
  backend_.gemm({.a = d_negatives,
                 .b = softmax_.users,
                 .out = add_to(d_items.row_range(0, d_negatives.cols)),
                 .transpose_a = true});
  if (const std::optional<TensorId> entries = head().user_entries) {
    backend_.gather(backend_.stage(std::span(batch_->users_of_entries)), d_users, users_->gradient_target(*entries));
    backend_.zero(users_->gradient(head().user));
  }
  user_.backward();
  item_.backward();
}

double Towers::loss() {
  backend_.finish_downloads();
  return std::accumulate(losses_.begin(), losses_.end(), 0.0);
}

}  // namespace rectool
