#include "core/model/model.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "core/base/error.h"
#include "kernels/bf16.h"

namespace rectool {
namespace {

bool overflows(float x) { return !std::isfinite(x * x); }

std::string lines_of(const Batch& batch, const std::vector<float>& values, size_t width) {
  std::vector<std::pair<std::string, uint64_t>> lines;
  for (size_t row = 0; row < batch->rows; ++row) {
    if (std::ranges::none_of(std::span(values).subspan(row * width, width), overflows)) continue;
    lines.emplace_back(batch->record_of(row).source->name, batch->record_of(row).line);
  }
  std::ranges::sort(lines);
  Names places;
  for (const auto& line : lines) places.push_back(fmt::format("{}:{}", line.first, line.second));
  constexpr size_t kShown = 3;
  std::string text;
  for (size_t i = 0; i < std::min(kShown, places.size()); ++i) text += (i == 0 ? "" : ", ") + places[i];
  return places.size() > kShown ? fmt::format("{} and {} more", text, places.size() - kShown) : text;
}

}  // namespace

bool has_finite_gradient(Parameters& parameters, const Layout& layout, Backend& backend) {
  return std::isfinite(backend.sum_squares(packed(parameters.dense_gradient, 1, layout.dense_size())) +
                       backend.sum_squares(parameters.rows.all_gradients()));
}

Model::Model(std::shared_ptr<const Graph> graph, Backend& backend, size_t max_rows, Passes passes)
    : graph_(std::move(graph)),
      max_rows_(max_rows),
      passes_(passes),
      work_(std::make_unique<Workspace>(*graph_, backend, max_rows, passes)) {
  outputs_.predictions.resize(graph_->heads.size());
}

const KeySets& Model::keys_of(const Batch& batch) {
  if (batch->rows > max_rows_) {
    max_rows_ = batch->rows + batch->rows / 4;
    work_ = std::make_unique<Workspace>(*graph_, work_->backend(), max_rows_, passes_);
  }
  return work_->keys_of(batch);
}

void Model::start_forward(const Batch& batch, Parameters& parameters, std::optional<uint64_t> dropout_seed) {
  parameters_ = &parameters;
  has_gradients_ = false;
  work_->begin(batch, parameters, dropout_seed);
  if (batch->rows > 0) run_forward(graph_->operators, *work_);

  outputs_.rows = work_->rows();
  outputs_.weight = work_->total_weight();
  losses_.resize(batch->rows * graph_->heads.size());
  for (size_t label = 0; label < graph_->heads.size(); ++label) {
    const Matrix predictions = work_->value(graph_->heads[label].predictions);
    outputs_.predictions[label].resize(predictions.rows * predictions.cols);
    work_->backend().start_download(predictions, outputs_.predictions[label].data());
    work_->backend().start_download(work_->value(graph_->heads[label].losses), losses_.data() + label * batch->rows);
  }
}

const Outputs& Model::outputs() {
  work_->backend().finish_downloads();
  outputs_.loss = std::accumulate(losses_.begin(), losses_.end(), 0.0);
  return outputs_;
}

const Outputs& Model::predict(const Batch& batch, Parameters& parameters, const Schema& schema) {
  forward(batch, parameters);
  for (const std::vector<float>& predictions : outputs_.predictions) {
    if (std::ranges::all_of(predictions, [](float x) { return std::isfinite(x); })) continue;
    throw DivergenceError(
        "a prediction is not finite: {}\n  look for extreme dense values there, or train with a lower rate",
        locate_overflow(batch, schema));
  }
  // Keeping a share of the negatives raises the odds by the inverse of that share (He et al. 2014).
  if (const double rate = graph_->negative_sample_rate; rate < 1) {
    for (float& p : outputs_.predictions.front()) p = static_cast<float>(rate * p / (rate * p + 1 - p));
  }
  outputs_.unseen_keys = parameters.unseen;
  return outputs_;
}

void Model::backward() {
  work_->begin_backward();
  work_->backend().zero(parameters_->rows.all_gradients());
  has_gradients_ = true;
  if (work_->rows() == 0)
    return work_->backend().zero(packed(parameters_->dense_gradient, 1, graph_->layout.dense_size()));
  run_backward(graph_->operators, *work_);
}

bool Model::gradient_is_finite() { return has_finite_gradient(*parameters_, graph_->layout, work_->backend()); }

std::vector<float> Model::download(ConstMatrix matrix, Storage storage) {
  std::vector<float> values(matrix.rows * matrix.cols);
  work_->backend().download(matrix, values.data());
  if (storage == Storage::kFloat) return values;
  std::vector<Bf16> stored(matrix.cols);
  for (size_t r = 0; r < matrix.rows; ++r) {
    float* const row = &values[r * matrix.cols];
    std::memcpy(static_cast<void*>(stored.data()), row, stored.size() * sizeof(Bf16));
    std::ranges::transform(stored, row, [](Bf16 number) { return static_cast<float>(number); });
  }
  return values;
}

std::string Model::locate_overflow(const Batch& batch, const Schema& schema) {
  const auto examine = [&](TensorId id, bool gradient) -> std::string {
    const Tensor& tensor = graph_->tensors[id];
    const std::vector<float> values = download(gradient ? work_->gradient(id) : work_->value(id), work_->storage(id));
    const auto found = std::ranges::find_if(values, overflows);
    if (found == values.end()) return "";
    std::string name = (gradient ? "the gradient of " : "") + quote(tensor.name);
    for (const DenseSlot& slot : schema.dense) {
      const size_t column = (found - values.begin()) % tensor.width;
      if (id == graph_->dense_input && column >= slot.column) name = "dense slot " + quote(slot.name);
    }
    if (tensor.fixed_rows || tensor.sequence)
      return fmt::format("{} is {}, in the batch with {}", name, *found, batch->record_of(0).place());
    return fmt::format("{} is {} for {}", name, *found, lines_of(batch, values, tensor.width));
  };

  for (TensorId id = 0; id < graph_->tensors.size(); ++id) {
    if (std::string finding = examine(id, false); !finding.empty()) return finding;
  }
  for (TensorId id = graph_->tensors.size(); id-- > 0 && has_gradients_;) {
    if (!work_->trainable(id)) continue;
    if (std::string finding = examine(id, true); !finding.empty()) return finding;
  }
  return "the sum of the gradients overflows, in the batch with " + batch->record_of(0).place();
}

}  // namespace rectool
