// Prints one core's multiply-add peak in GFLOP/s. It is built for this machine alone, with -march=native.
#include <chrono>
#include <cstdio>

#ifdef __AVX512F__
constexpr int kBytes = 64;
#elif defined(__AVX__)
constexpr int kBytes = 32;
#else
constexpr int kBytes = 16;
#endif

int main(int count, char** /*arguments*/) {
  using Vector = float __attribute__((vector_size(kBytes)));
  constexpr long kRounds = 200'000'000;
  constexpr int kSums = 12;  // independent, to hide the latency
  const Vector half = Vector{} + 0.5F / static_cast<float>(count);
  Vector sums[kSums];
  for (int i = 0; i < kSums; ++i) sums[i] = half * static_cast<float>(i);

  const auto start = std::chrono::steady_clock::now();
  for (long round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * half + half;
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  float total = 0;  // printed, so that the loop has to run
  for (const Vector& sum : sums) total += sum[0] + sum[kBytes / 4 - 1];
  std::printf("%.2f %g\n", 2e-9 * kRounds * kSums * kBytes / sizeof(float) / seconds.count(), total);
}
