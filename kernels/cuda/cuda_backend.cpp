#include <fmt/format.h>

#include "kernels/cuda/blas.h"
#include "kernels/cuda/communicator.h"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/staging.h"

namespace rectool {
namespace cuda {
namespace {

class CudaBackend final : public GpuBackend {
 public:
  CudaBackend(size_t device, Precision precision, ThreadPool& pool)
      : precision_(precision),
        context_(device),
        staging_(context_, pool),
        blas_(context_, precision),
        guard_(context_.allocate(sizeof(Guard))),
        overflowed_step_(cuda::allocate(context_.checker(), Place::kPinned, sizeof(uint64_t))) {
    *static_cast<uint64_t*>(overflowed_step_.get()) = 0;
    cudaDeviceProp properties{};
    RECTOOL_CHECK(context_.checker(), cudaGetDeviceProperties(&properties, static_cast<int>(device)));
    name_ = fmt::format("cuda:{} ({})", device, static_cast<const char*>(properties.name));
    identity_.assign(properties.uuid.bytes, sizeof properties.uuid.bytes);
  }

  std::string name() const override { return name_; }
  std::string identity() const override { return identity_; }
  bool prefers_bf16() const override { return precision_ == Precision::kBf16; }
  void time_kernels() override { context_.time_kernels(); }
  std::vector<KernelTime> kernel_times() override { return context_.kernel_times(); }

  std::optional<double> free_memory() override {
    size_t free = 0;
    size_t total = 0;
    RECTOOL_CHECK(context_.checker(), cudaMemGetInfo(&free, &total));
    return free;
  }
  Memory allocate(size_t bytes) override { return context_.allocate(bytes); }
  void upload(const void* host, void* device, size_t bytes) override {
    context_.copy(device, host, bytes, cudaMemcpyHostToDevice);
  }
  const void* stage_bytes(std::span<const std::byte> host) override { return staging_.stage(host); }
  void stage_together(const std::function<void()>& stage_all) override { staging_.together(stage_all); }
  void start_download(ConstMatrix device, float* packed_host) override { context_.start_download(device, packed_host); }
  void finish_downloads() override { context_.finish_downloads(); }
  void next_batch() override {
    entry_orders_.clear();
    context_.next_batch();
  }
  void finish() override { context_.finish(); }

  void zero(Matrix out) override { fill_zeros(context_, out); }
  void gemm(const Gemm& op) override { blas_.gemm(op); }
  void multiply(const Product& op) override { cuda::multiply(context_, op); }
  double sum_squares(ConstMatrix x) override { return context_.fetch(cuda::sum_squares(context_, {&x, 1}), 1).front(); }

  void activate(Activation function, ConstMatrix x, Matrix y) override {
    function == Activation::kSoftmax ? softmax(context_, x, y) : cuda::activate(context_, function, x, y);
  }
  void activate_backward(Activation function, ConstMatrix y, ConstMatrix dy, Target dx) override {
    function == Activation::kSoftmax ? softmax_backward(context_, y, dy, dx)
                                     : cuda::activate_backward(context_, function, y, dy, dx);
  }
  void bias_relu_backward(const BiasReluBackward& op) override { cuda::bias_relu_backward(context_, op); }
  void dropout(const DropoutMask& mask, ConstMatrix x, Target y) override { cuda::dropout(context_, mask, x, y); }

  void embed(std::span<const Bag> bags, Matrix y) override { cuda::embed(context_, bags, y); }
  void embed_backward(std::span<const Bag> bags, ConstMatrix dy) override {
    cuda::embed_backward(context_, entry_orders_, bags, dy);
  }

  void fm(size_t dim, ConstMatrix x, Matrix y) override { cuda::fm(context_, dim, x, y); }
  void fm_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) override {
    cuda::fm_backward(context_, dim, x, dy, dx);
  }
  void pairwise_dots(size_t dim, ConstMatrix x, Matrix y) override { cuda::pairwise_dots(context_, dim, x, y); }
  void pairwise_dots_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) override {
    cuda::pairwise_dots_backward(context_, dim, x, dy, dx);
  }

  void moments(ConstMatrix x, float* mean, float* variance) override { cuda::moments(context_, x, mean, variance); }
  void normalize(const Normalization& norm, ConstMatrix x, Matrix y) override { cuda::normalize(context_, norm, x, y); }
  void normalize_backward(const Normalization& norm, ConstMatrix x, ConstMatrix dy, Target dx, float* d_gain,
                          float* d_shift) override {
    cuda::normalize_backward(context_, norm, x, dy, dx, d_gain, d_shift);
  }
  void transpose_fields(const FieldTranspose& op, ConstMatrix x, Target y) override {
    cuda::transpose_fields(context_, op, x, y);
  }
  void layer_norm(const LayerNorm& op, Matrix y) override { cuda::layer_norm(context_, op, y); }
  void layer_norm_backward(const LayerNorm& op, ConstMatrix dy, Target dx, float* d_gain, float* d_shift) override {
    cuda::layer_norm_backward(context_, op, dy, dx, d_gain, d_shift);
  }

  void gather(const uint32_t* indices, ConstMatrix x, Target y) override { cuda::gather(context_, indices, x, y); }
  void sum_segments(const Segments& segments, ConstMatrix x, Target y) override {
    cuda::sum_segments(context_, segments, x, y);
  }
  void segment_softmax(const Segments& segments, const float* x, float* y) override {
    cuda::segment_softmax(context_, segments, x, y);
  }
  void attention(const Attention& op) override { cuda::attention(context_, op); }
  void attention_backward(const Attention& op, ConstMatrix d_output, Matrix d_input) override {
    cuda::attention_backward(context_, op, d_output, d_input);
  }

  void loss(const Loss& op) override { cuda::loss(context_, op); }
  void sampled_softmax(const SampledSoftmax& op) override { cuda::sampled_softmax(context_, op); }

  void update(const UpdateRule& rule, Matrix values, const float* gradient) override {
    cuda::update(context_, rule, guard(), values, gradient);
  }
  void update_rows(const UpdateRule& rule, std::span<float* const> rows, ConstMatrix gradients) override {
    update_listed_rows(rule, stage(rows), nullptr, gradients);
  }
  void update_listed_rows(const UpdateRule& rule, float* const* rows, const MomentumCatchUp* catch_ups,
                          ConstMatrix gradients) override {
    cuda::update_rows(context_, rule, guard(), rows, catch_ups, gradients);
  }
  void look_up(const RowLookup& op) override { cuda::look_up(context_, op); }
  void insert_slots(const IndexSlot* slots, size_t count, RowIndex index) override {
    cuda::insert_slots(context_, slots, count, index);
  }
  void stamp_slots(IndexSlot* const* slots, size_t count, uint64_t step, const uint64_t* steps) override {
    cuda::stamp_slots(context_, slots, count, step, steps);
  }
  void find_catch_ups(IndexSlot* const* slots, size_t count, uint64_t step, double momentum,
                      MomentumCatchUp* catch_ups) override {
    cuda::find_catch_ups(context_, slots, count, step, momentum, catch_ups);
  }
  void find_idle_rows(RowIndex index, uint64_t step, float** rows) override {
    cuda::find_idle_rows(context_, index, step, rows);
  }
  void read_rows(float* const* rows, const MomentumCatchUp* catch_ups, Matrix out) override {
    cuda::read_rows(context_, "read_rows", rows, catch_ups, out);
  }
  void export_rows(float* const* rows, Matrix out) override {
    cuda::read_rows(context_, "export_rows", rows, nullptr, out);
  }
  void write_rows(float* const* rows, ConstMatrix values) override { cuda::write_rows(context_, rows, values); }

  void guard_updates(std::span<const ConstMatrix> gradient, std::optional<double> clip_norm, uint64_t step) override {
    judge_gradient(context_, cuda::sum_squares(context_, gradient), clip_norm ? static_cast<float>(1 / *clip_norm) : 0,
                   step, guard(), static_cast<uint64_t*>(overflowed_step_.get()));
  }
  std::optional<uint64_t> overflowed_step() const override {
    const uint64_t step = *static_cast<const volatile uint64_t*>(overflowed_step_.get());
    return step == 0 ? std::nullopt : std::optional(step);
  }

  double skip_gram(const SkipGram& op) override {
    SkipGram staged = op;
    stage_together([&] {
      staged.words = stage(std::span(op.words, op.count));
      staged.reaches = stage(std::span(op.reaches, op.count));
      staged.noise = stage(std::span(op.noise, op.places() * op.negatives));
      staged.inputs = stage(std::span(op.inputs, op.vocabulary));
      staged.outputs = stage(std::span(op.outputs, op.vocabulary));
    });
    return cuda::skip_gram(context_, staged);
  }

  std::string new_communicator_id() override { return cuda::new_communicator_id(context_); }
  std::unique_ptr<Communicator> join(const std::string& id, size_t rank, size_t size, double startup_timeout_s,
                                     double timeout_s) override {
    return join_communicator(context_, id, rank, size, startup_timeout_s, timeout_s);
  }

 private:
  Guard* guard() const { return static_cast<Guard*>(guard_.get()); }

  Precision precision_;
  Context context_;
  Staging staging_;
  Blas blas_;
  EntryOrders entry_orders_;
  Memory guard_;
  Memory overflowed_step_;  // in pinned memory, which the GPU writes directly; 0 for none
  std::string name_;
  std::string identity_;
};

}  // namespace
}  // namespace cuda

std::optional<CudaBuild> cuda_build() { return CudaBuild{CUDART_VERSION, RECTOOL_CUDA_ARCHITECTURES}; }

std::unique_ptr<GpuBackend> open_gpu(size_t device, Precision precision, ThreadPool& pool) {
  return std::make_unique<cuda::CudaBackend>(device, precision, pool);
}

}  // namespace rectool
