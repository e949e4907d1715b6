#pragma once

#include "core/model/workspace.h"
#include "core/retrieval/retrieval_batch.h"

namespace rectool {

// Runs the part of a graph that belongs to one side, over borrowed parameters.
class Tower {
 public:
  Tower(const Graph& graph, Side side, Backend& backend, Passes passes);

  // With a seed for dropout it is a training pass. The batch must have rows. The workspace holds the results.
  Workspace& forward(const Batch& batch, Parameters& parameters, std::optional<uint64_t> dropout_seed = {});
  // The gradients of the tower's outputs must have been written.
  void backward();

 private:
  const Graph& graph_;
  std::span<const Operator> operators_;
  Backend& backend_;
  Passes passes_;
  size_t max_rows_ = 0;
  std::unique_ptr<Workspace> work_;
};

// A model that retrieves items: its two towers, and the sampled softmax between them.
class Towers {
 public:
  Towers(std::shared_ptr<const Graph> graph, Backend& backend, Passes passes = Passes::kForwardAndBackward);

  const Graph& graph() const { return *graph_; }
  const RetrievalHead& head() const { return *graph_->retrieval; }
  size_t dim() const { return graph_->tensors[head().user].width; }
  Tower& of(Side side) { return side == Side::kUser ? user_ : item_; }

  // These three make a training step, in this order. The arguments must stay as they are until its end.
  void forward(const RetrievalBatch& batch, Parameters& parameters, uint64_t dropout_seed);
  void backward();
  // Gives the sum over the batch. On a GPU this is the step's only wait.
  double loss();

 private:
  RowLists stage(const Lists& lists) const;
  // These two have a row for each user of the softmax.
  ConstMatrix user_vectors(size_t rows);
  Matrix user_gradients();
  std::vector<Bag> own_terms() const;
  Matrix negative_biases(bool gradient) const;

  std::shared_ptr<const Graph> graph_;
  Backend& backend_;
  Tower user_;
  Tower item_;

  // The rest is about the current step.
  const RetrievalBatch* batch_ = nullptr;
  Parameters* parameters_ = nullptr;
  Workspace* users_ = nullptr;
  Workspace* items_ = nullptr;
  SampledSoftmax softmax_;
  RowLists repeats_;
  Buffer<float> chosen_entries_;
  Buffer<float> chosen_gradients_;
  Buffer<float> negative_scores_;
  Buffer<float> negative_offsets_;
  Buffer<float> own_scores_;
  Buffer<float> device_losses_;
  std::vector<float> losses_;
};

}  // namespace rectool
