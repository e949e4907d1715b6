#pragma once

#include "kernels/backend.h"

namespace rectool {

// Every operation as its formula, on one thread, summing in double. The other backends are tested against this one.
// It keeps no state, so several threads may call it at once.
class ReferenceBackend : public Backend {
 public:
  std::string name() const override { return "reference"; }

  Memory allocate(size_t bytes) override;
  void upload(const void* host, void* device, size_t bytes) override;
  const void* stage_bytes(std::span<const std::byte> host) override { return host.empty() ? nullptr : host.data(); }
  void start_download(ConstMatrix device, float* packed_host) override;

  void zero(Matrix out) override;
  void gemm(const Gemm& op) override;
  void multiply(const Product& op) override;
  double sum_squares(ConstMatrix x) override;
  void activate(Activation function, ConstMatrix x, Matrix y) override;
  void activate_backward(Activation function, ConstMatrix y, ConstMatrix dy, Target dx) override;
  void dropout(const DropoutMask& mask, ConstMatrix x, Target y) override;
  void embed(std::span<const Bag> bags, Matrix y) override;
  void embed_backward(std::span<const Bag> bags, ConstMatrix dy) override;
  void fm(size_t dim, ConstMatrix x, Matrix y) override;
  void fm_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) override;
  void pairwise_dots(size_t dim, ConstMatrix x, Matrix y) override;
  void pairwise_dots_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) override;
  void moments(ConstMatrix x, float* mean, float* variance) override;
  void normalize(const Normalization& norm, ConstMatrix x, Matrix y) override;
  void normalize_backward(const Normalization& norm, ConstMatrix x, ConstMatrix dy, Target dx, float* d_gain,
                          float* d_shift) override;
  void transpose_fields(const FieldTranspose& op, ConstMatrix x, Target y) override;
  void layer_norm(const LayerNorm& op, Matrix y) override;
  void layer_norm_backward(const LayerNorm& op, ConstMatrix dy, Target dx, float* d_gain, float* d_shift) override;
  void gather(const uint32_t* indices, ConstMatrix x, Target y) override;
  void sum_segments(const Segments& segments, ConstMatrix x, Target y) override;
  void segment_softmax(const Segments& segments, const float* x, float* y) override;
  void attention(const Attention& op) override;
  void attention_backward(const Attention& op, ConstMatrix d_output, Matrix d_input) override;
  void loss(const Loss& op) override;
  void sampled_softmax(const SampledSoftmax& op) override;
  void update(const UpdateRule& rule, Matrix values, const float* gradient) override;
  void update_rows(const UpdateRule& rule, std::span<float* const> rows, ConstMatrix gradients) override;
  double skip_gram(const SkipGram& op) override;
};

}  // namespace rectool
