// The emulator's memory and streams.
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>
#include <set>
#include <utility>

#include "tests/gpu/emulator/emulator.h"

struct CUstream_st {
  std::deque<std::function<bool()>> queue;
  uint64_t done = 0;

  uint64_t issued() const { return done + queue.size(); }
  bool run_until(uint64_t mark) {
    for (; done < mark && queue.front()(); ++done) queue.pop_front();
    return done >= mark;
  }
};

struct CUevent_st {
  cudaStream_t stream = nullptr;
  uint64_t mark = 0;
};

namespace emulator {
namespace {

constexpr size_t kCardBytes = size_t{128} << 20;
constexpr size_t kAddressBytes = size_t{64} << 30;  // addresses are never used twice, so a stale one is caught
constexpr size_t kPage = 4096;

bool is_idle() {
  static const bool idle = setting("IDLE", 0) != 0;
  return idle;
}

size_t card_bytes() { return is_idle() ? kAddressBytes / 2 : kCardBytes; }

using Blocks = std::map<const char*, size_t>;

struct Card {
  char* base =
      static_cast<char*>(mmap(nullptr, kAddressBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  size_t addresses_used = 0;
  size_t bytes_used = 0;
  Blocks device;
  Blocks pinned;
  std::set<cudaStream_t> streams;
  int coming_error = 0;  // a kernel's failure shows only after its launch has been checked
  int sticky_error = 0;
};

Card& card() {
  static Card instance;
  return instance;
}

[[noreturn]] void misuse(const char* what) {
  std::fprintf(stderr, "the emulated GPU was misused: %s\n", what);
  std::abort();
}

void trace(const char* event) {
  static const char* const path = std::getenv("STAND_IN_TRACE");  // NOLINT(concurrency-mt-unsafe)
  if (path != nullptr) std::ofstream(path, std::ios::app) << event << '\n';
}

bool holds(const Blocks& blocks, const void* pointer, size_t bytes) {
  const auto* start = static_cast<const char*>(pointer);
  auto block = blocks.upper_bound(start);
  return block != blocks.begin() && (--block, start + bytes <= block->first + block->second);
}

// With a gap after it.
size_t span_of(size_t bytes) { return (bytes / kPage + 2) * kPage; }

cudaError_t status() { return static_cast<cudaError_t>(card().sticky_error); }

// Block by block, as freed addresses are many and would make it slow.
void protect(int access) {
  for (auto block = card().device.begin(); block != card().device.end();) {
    const char* const start = block->first;
    const char* end = start;
    for (; block != card().device.end() && block->first == end; ++block) end += span_of(block->second);
    mprotect(const_cast<char*>(start), end - start, access);
  }
}

bool try_until(cudaStream_t stream, uint64_t mark) {
  if (stream == nullptr || stream->done >= mark) return true;
  protect(PROT_READ | PROT_WRITE);
  const bool reached = stream->run_until(mark);
  protect(PROT_NONE);
  return reached;
}

cudaError_t wait_until(cudaStream_t stream, uint64_t mark) {
  while (!try_until(stream, mark)) usleep(100);
  return status();
}

}  // namespace

bool has_crashed() { return card().sticky_error != 0; }

void require_device(const void* pointer) {
  if (!holds(card().device, pointer, 1)) misuse("an array is not in the GPU's memory");
}

void enqueue(cudaStream_t stream, std::function<bool()> work) {
  if (!card().streams.contains(stream)) misuse("work was queued on the default stream, or on none");
  if (!is_idle()) stream->queue.push_back(std::move(work));
}

void launch(cudaStream_t stream, const void* arguments, size_t bytes, std::function<void()> kernel) {
  if (is_idle()) return;
  for (size_t at = 0; at + sizeof(char*) <= bytes; at += sizeof(char*)) {
    char* word = nullptr;
    std::memcpy(static_cast<void*>(&word), static_cast<const char*>(arguments) + at, sizeof word);
    const auto address = reinterpret_cast<uintptr_t>(word);
    // Pairs of small numbers can look like an address, but hardly like one that is mapped.
    if (address >> 44 == 0 || address >> 48 != 0 || holds(card().device, word, 0) || holds(card().pinned, word, 0))
      continue;
    if (msync(word - address % kPage, 1, MS_ASYNC) == 0) misuse("a kernel was given a pointer that is not the GPU's");
  }
  trace("launch");
  if (const int error = fault("kernel"); error != 0) card().coming_error = error;
  compute(stream, {}, std::move(kernel));
}

}  // namespace emulator

using emulator::card;

cudaError_t cudaSetDevice(int device) {
  if (device >= emulator::gpu_count()) return cudaErrorInvalidDevice;
  return static_cast<cudaError_t>(emulator::fault("cudaSetDevice"));
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {"stand-in", {{static_cast<char>(device)}}};
  return cudaSuccess;
}

cudaError_t cudaGetLastError() {
  return static_cast<cudaError_t>(std::exchange(card().sticky_error, card().coming_error));
}

cudaError_t cudaDeviceSynchronize() {
  for (cudaStream_t stream : card().streams) cudaStreamSynchronize(stream);
  return emulator::status();
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = emulator::card_bytes();
  *free = *total - card().bytes_used;
  return emulator::status();
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  emulator::trace("allocate");
  const size_t span = emulator::span_of(bytes);
  if (bytes > emulator::card_bytes() - card().bytes_used || span > emulator::kAddressBytes - card().addresses_used)
    return cudaErrorMemoryAllocation;
  char* block = card().base + std::exchange(card().addresses_used, card().addresses_used + span);
  if (!emulator::is_idle()) {
    mprotect(block, span, PROT_READ | PROT_WRITE);
    std::memset(block, 0xff, span);
    ASAN_POISON_MEMORY_REGION(block + bytes, span - bytes);
    mprotect(block, span, PROT_NONE);
  }
  card().device[block] = bytes;
  card().bytes_used += bytes;
  *memory = block;
  return emulator::status();
}

cudaError_t cudaFree(void* memory) {
  const size_t bytes = card().device.at(static_cast<char*>(memory));
  card().device.erase(static_cast<char*>(memory));
  card().bytes_used -= bytes;
  madvise(memory, emulator::span_of(bytes), MADV_DONTNEED);
  ASAN_POISON_MEMORY_REGION(memory, bytes);
  return emulator::status();
}

cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  emulator::trace("allocate");
  if (emulator::status() != cudaSuccess) return emulator::status();
  *memory = std::memset(new char[bytes], emulator::is_idle() ? 0 : 0xff, bytes);
  card().pinned[static_cast<char*>(*memory)] = bytes;
  return emulator::status();
}

cudaError_t cudaFreeHost(void* memory) {
  card().pinned.erase(static_cast<char*>(memory));
  delete[] static_cast<char*>(memory);
  return emulator::status();
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  emulator::compute(stream, {memory}, [=] { std::memset(memory, value, bytes); });
  return emulator::status();
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  const bool up = kind == cudaMemcpyHostToDevice;
  if (!emulator::holds(card().device, up ? to : from, (height - 1) * (up ? to_pitch : from_pitch) + width)) {
    emulator::misuse("a copy is not within one block of the GPU's memory");
  }
  emulator::compute(stream, {}, [=] {
    for (size_t row = 0; row < height; ++row) {
      std::memcpy(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch, width);
    }
  });
  return emulator::status();
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  card().streams.insert(*stream = new CUstream_st);
  return emulator::status();
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  card().streams.erase(stream);
  delete stream;
  return emulator::status();
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return stream == nullptr || emulator::try_until(stream, stream->issued()) ? emulator::status() : cudaErrorNotReady;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  emulator::trace("wait_for_all");
  return emulator::wait_until(stream, stream->issued());
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  emulator::enqueue(stream, [awaited = *event] { return awaited.stream->run_until(awaited.mark); });
  return emulator::status();
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return emulator::status();
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return emulator::status();
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = {stream, stream->issued()};
  return emulator::status();
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const cudaError_t result = emulator::wait_until(event->stream, event->mark);
  if (event->stream != nullptr && event->stream->queue.empty()) emulator::trace("wait_for_all");
  return result;
}

// Each piece of work between the events takes a millisecond.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  *milliseconds = static_cast<float>(end->mark - start->mark);
  return end->stream->done < end->mark ? cudaErrorNotReady : emulator::status();
}
