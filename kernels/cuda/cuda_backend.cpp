#include <fmt/format.h>

#include "kernels/cuda/blas.h"
#include "kernels/cuda/communicator.h"
#include "kernels/cuda/dnn.h"
#include "kernels/cuda/kernels.h"

namespace rectool {
namespace cuda {
namespace {

class CudaBackend final : public GpuBackend {
 public:
  CudaBackend(size_t device, Precision precision)
      : context_(device),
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
  const void* stage_bytes(std::span<const std::byte> host) override { return context_.stage(host); }
  void start_download(ConstMatrix device, float* packed_host) override { context_.start_download(device, packed_host); }
  void finish_downloads() override { context_.finish_downloads(); }
  void next_batch() override { context_.next_batch(); }
  void finish() override { context_.finish(); }

  void zero(Matrix out) override { fill_zeros(context_, out); }
  // cuBLAS's fastest kernels need matrices that start on 16 bytes. A parameter and its gradient start where the last
  // one ended, and are small beside the batch, so they are passed through a copy.
  void gemm(const Gemm& op) override {
    const auto is_askew = [](ConstMatrix x) {
      return reinterpret_cast<uintptr_t>(x.data) % 16 != 0 && x.cols % 4 == 0;
    };
    Gemm aligned = op;
    if (is_askew(op.b)) {
      const Matrix b = context_.temporary_matrix(op.b.rows, op.b.cols);
      copy(op.b, assign(b));
      aligned.b = b;
    }
    if (is_askew(op.out.matrix))
      aligned.out = assign(context_.temporary_matrix(op.out.matrix.rows, op.out.matrix.cols));
    blas_.gemm(aligned);
    if (is_askew(op.out.matrix)) copy(aligned.out.matrix, op.out);
    if (op.bias != nullptr || op.relu) add_bias(context_, op.bias, op.relu, op.out.matrix);
  }
  void multiply(const Product& op) override { cuda::multiply(context_, op); }
  double sum_squares(ConstMatrix x) override { return context_.fetch(cuda::sum_squares(context_, {&x, 1}), 1).front(); }

  void activate(Activation function, ConstMatrix x, Matrix y) override {
    function == Activation::kSoftmax ? dnn().softmax(x, y) : cuda::activate(context_, function, x, y);
  }
  void activate_backward(Activation function, ConstMatrix y, ConstMatrix dy, Target dx) override {
    function == Activation::kSoftmax ? dnn().softmax_backward(y, dy, dx)
                                     : cuda::activate_backward(context_, function, y, dy, dx);
  }
  void dropout(const DropoutMask& mask, ConstMatrix x, Target y) override { cuda::dropout(context_, mask, x, y); }

  void embed(std::span<const Bag> bags, Matrix y) override { cuda::embed(context_, bags, y); }
  void embed_backward(std::span<const Bag> bags, ConstMatrix dy) override { cuda::embed_backward(context_, bags, dy); }

  void fm(size_t dim, ConstMatrix x, Matrix y) override { cuda::fm(context_, dim, x, y); }
  void fm_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) override {
    cuda::fm_backward(context_, dim, x, dy, dx);
  }

  // Each row is a small matrix X of its fields, and the dots are half of XX'.
  void pairwise_dots(size_t dim, ConstMatrix x, Matrix y) override {
    const size_t fields = x.cols / dim;
    const Matrix squares = context_.temporary_matrix(x.rows, fields * fields);
    const ConstMatrix first = packed(x.data, fields, dim);
    blas_.gemm({.a = first, .b = first, .out = assign(packed(squares.data, fields, fields)), .transpose_b = true},
               BatchStrides{x.rows, x.stride, x.stride, squares.stride});
    list_pairs(context_, fields, squares, y);
  }
  void pairwise_dots_backward(size_t dim, ConstMatrix x, ConstMatrix dy, Target dx) override {
    const size_t fields = x.cols / dim;
    const Matrix squares = context_.temporary_matrix(x.rows, fields * fields);
    mirror_pairs(context_, fields, dy, squares);
    blas_.gemm({packed(squares.data, fields, fields),
                packed(x.data, fields, dim),
                {packed(dx.matrix.data, fields, dim), dx.accumulate}},
               BatchStrides{x.rows, squares.stride, x.stride, dx.matrix.stride});
  }

  void moments(ConstMatrix x, float* mean, float* variance) override { cuda::moments(context_, x, mean, variance); }
  void normalize(const Normalization& norm, ConstMatrix x, Matrix y) override { dnn().normalize(norm, x, y); }
  void normalize_backward(const Normalization& norm, ConstMatrix x, ConstMatrix dy, Target dx, float* d_gain,
                          float* d_shift) override {
    dnn().normalize_backward(norm, x, dy, dx, d_gain, d_shift);
  }

  void loss(const Loss& op) override { cuda::loss(context_, op); }

  void update(const UpdateRule& rule, Matrix values, const float* gradient) override {
    cuda::update(context_, rule, guard(), values, gradient);
  }
  void update_rows(const UpdateRule& rule, std::span<float* const> rows, ConstMatrix gradients) override {
    cuda::update_rows(context_, rule, guard(), context_.stage(rows), gradients);
  }
  void read_rows(std::span<float* const> rows, std::span<const Coast> coasts, Matrix out) override {
    cuda::read_rows(context_, context_.stage(rows), context_.stage(coasts), out);
  }
  void write_rows(std::span<float* const> rows, ConstMatrix values) override {
    cuda::write_rows(context_, context_.stage(rows), values);
  }
  void coast_rows(std::span<float* const> rows, std::span<const Coast> coasts, size_t width) override {
    cuda::coast_rows(context_, context_.stage(rows), context_.stage(coasts), rows.size(), width);
  }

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
    staged.words = context_.stage(std::span(op.words, op.count));
    staged.reaches = context_.stage(std::span(op.reaches, op.count));
    staged.noise = context_.stage(std::span(op.noise, op.count * op.negatives));
    staged.inputs = context_.stage(std::span(op.inputs, op.vocabulary));
    staged.outputs = context_.stage(std::span(op.outputs, op.vocabulary));
    return cuda::skip_gram(context_, staged);
  }

  std::string new_communicator_id() override { return cuda::new_communicator_id(context_); }
  std::unique_ptr<Communicator> join(const std::string& id, size_t rank, size_t size, double startup_timeout_s,
                                     double timeout_s) override {
    return join_communicator(context_, id, rank, size, startup_timeout_s, timeout_s);
  }

 private:
  Guard* guard() const { return static_cast<Guard*>(guard_.get()); }
  Dnn& dnn() {
    if (!dnn_) dnn_ = open_dnn(context_);
    return *dnn_;
  }

  Context context_;
  Blas blas_;
  std::unique_ptr<Dnn> dnn_;
  Memory guard_;
  Memory overflowed_step_;  // in pinned memory, which the GPU writes directly; 0 for none
  std::string name_;
  std::string identity_;
};

}  // namespace
}  // namespace cuda

std::optional<CudaBuild> cuda_build() { return CudaBuild{CUDART_VERSION, RECTOOL_CUDA_ARCHITECTURES}; }

std::unique_ptr<GpuBackend> open_gpu(size_t device, Precision precision) {
  return std::make_unique<cuda::CudaBackend>(device, precision);
}

}  // namespace rectool
