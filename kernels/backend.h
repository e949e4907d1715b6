#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/matrix.h"
#include "kernels/operations.h"

namespace rectool {

using Memory = std::unique_ptr<void, void (*)(void*)>;

// What one kind of kernel has cost on a GPU. A matrix product's name has its shape.
struct KernelTime {
  std::string name;
  uint64_t launches = 0;
  double seconds = 0;
};

// The arithmetic of a device, one batch-sized operation per call. One thread calls at a time. Shapes are the caller's
// responsibility: a graph checks them once, when it is built. NaN is never turned into a number, except that a
// matrix product may skip the terms that have a factor of zero, that no gradient passes a ReLU that is shut, and where
// `Gemm::may_clear_nan` allows it.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  // Whether products round their operands to bf16 anyway, so that what only they read is better stored so.
  virtual bool prefers_bf16() const { return false; }
  // The longest first. It is empty unless a GPU has been asked to time its kernels.
  virtual std::vector<KernelTime> kernel_times() { return {}; }

  // Gives the free bytes of a device that has memory of its own.
  virtual std::optional<double> free_memory() { return std::nullopt; }
  // The memory is zeroed, and aligned to a cache line.
  virtual Memory allocate(size_t bytes) = 0;
  virtual void upload(const void* host, void* device, size_t bytes) = 0;
  // Where this batch's operations can read an array that stays as it is meanwhile. Null if it is empty.
  template <class T>
  const T* stage(std::span<T> host) {
    return static_cast<const T*>(stage_bytes(std::as_bytes(host)));
  }
  virtual const void* stage_bytes(std::span<const std::byte> host) = 0;
  // Lets a backend that must copy the arrays which `stage_all` stages do so at its end, on all threads.
  virtual void stage_together(const std::function<void()>& stage_all) { stage_all(); }
  // Ends the life of all that has been staged. It waits only if the host is several batches ahead of a GPU.
  virtual void next_batch() {}
  // The values are there after `finish_downloads`.
  virtual void start_download(ConstMatrix device, float* packed_host) = 0;
  virtual void finish_downloads() {}
  void download(ConstMatrix device, float* packed_host) {
    start_download(device, packed_host);
    finish_downloads();
  }

  // Lets the backend put off the operations that `call_all` asks for, and run them together. The results are the same,
  // but the caller must not touch their memory until this returns.
  virtual void run_together(const std::function<void()>& call_all) { call_all(); }

  virtual void zero(Matrix out) = 0;
  virtual void gemm(const Gemm& op) = 0;
  virtual void multiply(const Product& op) = 0;
  void copy(ConstMatrix from, Target to, float scale = 1) { multiply({.a = from, .out = to, .scale = scale}); }
  // Infinite if a square overflows a float.
  virtual double sum_squares(ConstMatrix x) = 0;

  virtual void activate(Activation function, ConstMatrix x, Matrix y) = 0;
  // `dx` may be `dy`. For a function whose `gradient_needs_input`, `y` is the input.
  virtual void activate_backward(Activation function, ConstMatrix y, ConstMatrix dy, Target dx) = 0;
  virtual void bias_relu_backward(const BiasReluBackward& op) {
    activate_backward(Activation::kRelu, op.y, op.dy, assign(op.dy));
    copy(op.dy, op.d_bias);
  }
  virtual void dropout(const DropoutMask& mask, ConstMatrix x, Target y) = 0;

  // Bags with the same `column` are summed.
  virtual void embed(std::span<const Bag> bags, Matrix y) = 0;
  // Adds to each bag's `gradients`, in the order of the bags and then of their entries.
  virtual void embed_backward(std::span<const Bag> bags, ConstMatrix dy) = 0;

  // A row of `x` is a sequence of fields of `dim` values. `fm` sums the dot products of all pairs of fields;
  // `pairwise_dots` lists them, as (0,1), (0,2), ..., (1,2), ...
  virtual void fm(size_t dim, ConstMatrix x, Matrix y) = 0;
  virtual void fm_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) = 0;
  virtual void pairwise_dots(size_t dim, ConstMatrix x, Matrix y) = 0;
  virtual void pairwise_dots_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) = 0;
  virtual void transpose_fields(const FieldTranspose& op, ConstMatrix x, Target y) = 0;

  // Each column's mean and population variance.
  virtual void moments(ConstMatrix x, float* mean, float* variance) = 0;
  virtual void normalize(const Normalization& norm, ConstMatrix x, Matrix y) = 0;
  // For a `norm` whose moments are those of `x`.
  virtual void normalize_backward(const Normalization& norm, ConstMatrix x, ConstMatrix dy, Target dx, float* d_gain,
                                  float* d_shift) = 0;
  virtual void layer_norm(const LayerNorm& op, Matrix y) = 0;
  virtual void layer_norm_backward(const LayerNorm& op, ConstMatrix dy, Target dx, float* d_gain, float* d_shift) = 0;

  // Row r of `y` gets row indices[r] of `x`.
  virtual void gather(const uint32_t* indices, ConstMatrix x, Target y) = 0;
  // `y` has a row for each segment.
  virtual void sum_segments(const Segments& segments, ConstMatrix x, Target y) = 0;
  virtual void segment_softmax(const Segments& segments, const float* x, float* y) = 0;
  virtual void attention(const Attention& op) = 0;
  // `op.output` must be as the forward pass left it.
  virtual void attention_backward(const Attention& op, ConstMatrix d_output, Matrix d_input) = 0;

  virtual void loss(const Loss& op) = 0;
  virtual void sampled_softmax(const SampledSoftmax& op) = 0;

  // The first row of `values` is the weights, the others the optimizer's state.
  virtual void update(const UpdateRule& rule, Matrix values, const float* gradient) = 0;
  // Each of `rows` is gradients.cols weights followed by the state, laid out as a packed `values`. On the CPU, the
  // tasks of a loop may each call it.
  virtual void update_rows(const UpdateRule& rule, std::span<float* const> rows, ConstMatrix gradients) = 0;

  // Returns the summed loss. With more than one thread it is not repeatable. Only the rows are in the backend's memory.
  virtual double skip_gram(const SkipGram& op) = 0;
  // Gives the number of strands with which `skip_gram` is fastest.
  virtual size_t skip_gram_strands() const { return 1; }
};

// An array in a backend's memory that grows to the largest size asked of it, so a steady loop allocates nothing.
template <class T>
class Buffer {
 public:
  // Growing discards the contents.
  T* reserve(Backend& backend, size_t count) {
    if (count > capacity_) {
      const size_t capacity = capacity_ == 0 ? count : count + count / 4;
      memory_ = backend.allocate(capacity * sizeof(T));  // NOLINT(bugprone-sizeof-expression): T may be a pointer
      capacity_ = capacity;
    }
    return data();
  }

  T* data() const { return static_cast<T*>(memory_.get()); }

 private:
  Memory memory_{nullptr, nullptr};
  size_t capacity_ = 0;
};

}  // namespace rectool
