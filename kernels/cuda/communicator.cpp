#include "kernels/cuda/communicator.h"

#include <fmt/format.h>

#include <chrono>
#include <thread>

#include "kernels/nvidia/shared_library.h"

#if __has_include(<nccl.h>)
#include <nccl.h>

namespace rectool {

template <>
struct LibraryOf<ncclResult_t> {
  static constexpr Library kValue = Library::kNccl;
};

namespace cuda {
namespace {

// No call blocks, so that every wait can have a deadline.
class Nccl final : public Communicator {
 public:
  explicit Nccl(Context& context) : context_(context) {}

  std::string describe() const {
    int version = 0;
    RECTOOL_CHECK(context_.checker(), ncclGetVersion(&version));
    return fmt::format("{} {}.{}.{}", library_.path(), version / 10'000, version / 100 % 100, version % 100);
  }

  std::string new_id() const {
    ncclUniqueId id{};
    RECTOOL_CHECK(context_.checker(), ncclGetUniqueId(&id));
    return {id.internal, sizeof id.internal};
  }

  void join(const std::string& id_bytes, size_t rank, size_t size, double startup_timeout_s, double timeout_s) {
    timeout_s_ = startup_timeout_s;  // the first sum also connects the ranks
    later_timeout_s_ = timeout_s;
    ncclUniqueId id{};
    id_bytes.copy(id.internal, sizeof id.internal);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclComm_t communicator = nullptr;
    const ncclResult_t result =
        ncclCommInitRankConfig(&communicator, static_cast<int>(size), id, static_cast<int>(rank), &config);
    communicator_.reset(communicator);
    await(result, {"ncclCommInitRankConfig", __FILE__, __LINE__});
  }

  void sum(float* values, size_t count) override {
    await(ncclAllReduce(values, values, count, ncclFloat32, ncclSum, communicator_.get(), context_.stream()),
          {"ncclAllReduce", __FILE__, __LINE__});
    timeout_s_ = later_timeout_s_;
  }

 private:
  // Until NCCL has queued the work, and the GPU has done it. Giving up aborts the communicator, which frees the GPU.
  void await(ncclResult_t result, const CallSite& site) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(timeout_s_);
    while (result == ncclSuccess || result == ncclInProgress) {
      RECTOOL_CHECK(context_.checker(), ncclCommGetAsyncError(communicator_.get(), &result));
      if (result == ncclSuccess) {
        const cudaError_t work = cudaStreamQuery(context_.stream());
        if (work != cudaErrorNotReady) return context_.checker().check(work, site);
      }
      if (std::chrono::steady_clock::now() > deadline) {
        communicator_.reset();
        throw GpuError(
            fmt::format("{} did not finish within {:g}s\n  a rank has died, or NCCL cannot reach it: run with "
                        "NCCL_DEBUG=WARN, or set "
                        "cluster.nccl to false",
                        site.call, timeout_s_));
      }
      std::this_thread::yield();
    }
    const std::string detail = ncclGetLastError(communicator_.get());
    communicator_.reset();
    context_.checker().fail(status_of(Library::kNccl, result), site, detail);
  }

  Context& context_;
  double timeout_s_ = 0;
  double later_timeout_s_ = 0;
  SharedLibrary library_{fmt::format("libnccl.so.{}", NCCL_MAJOR),
                         "install NCCL, or add its directory to LD_LIBRARY_PATH; or set cluster.nccl to false"};
  RECTOOL_IMPORT(ncclGetVersion);
  RECTOOL_IMPORT(ncclGetUniqueId);
  RECTOOL_IMPORT(ncclCommInitRankConfig);
  RECTOOL_IMPORT(ncclCommGetAsyncError);
  RECTOOL_IMPORT(ncclCommAbort);
  RECTOOL_IMPORT(ncclGetLastError);
  RECTOOL_IMPORT(ncclAllReduce);
  // Nothing is in flight after a sum, and unlike ncclCommDestroy this cannot wait for a dead rank.
  Owner<ncclComm_t, ncclResult_t> communicator_{nullptr, ncclCommAbort};
};

}  // namespace

std::string describe_nccl(Context& context) { return Nccl(context).describe(); }
std::string new_communicator_id(Context& context) { return Nccl(context).new_id(); }

std::unique_ptr<Communicator> join_communicator(Context& context, const std::string& id, size_t rank, size_t size,
                                                double startup_timeout_s, double timeout_s) {
  auto communicator = std::make_unique<Nccl>(context);
  communicator->join(id, rank, size, startup_timeout_s, timeout_s);
  return communicator;
}

}  // namespace cuda
}  // namespace rectool

#else

namespace rectool::cuda {
namespace {

[[noreturn]] void refuse_nccl() {
  throw MissingLibrary(
      "this rectool was built without NCCL\n  install its headers, and build in a new directory; or set cluster.nccl "
      "to false");
}

}  // namespace

std::string describe_nccl(Context&) { refuse_nccl(); }
std::string new_communicator_id(Context&) { refuse_nccl(); }
std::unique_ptr<Communicator> join_communicator(Context&, const std::string&, size_t, size_t, double, double) {
  refuse_nccl();
}

}  // namespace rectool::cuda

#endif
