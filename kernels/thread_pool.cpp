#include "kernels/thread_pool.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <ctime>
#include <utility>

namespace rectool {
namespace {

// The gap between two operations of a step is far shorter than a sleep and a wake-up, so waiting starts by spinning.
constexpr int kSpinsBeforeYield = 200;
constexpr int kSpinsBeforeSleep = 300;

void relax(int spins) {
  if (spins < kSpinsBeforeYield) {
    hwy::Pause();
  } else {
    std::this_thread::yield();
  }
}

double seconds_by(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// The CPU time that this thread, if it is a reader, has spent in jobs.
thread_local double seconds_in_jobs = 0;

}  // namespace

ThreadPool::Sharing::Sharing(ThreadPool& pool)
    : pool_(pool), is_owner_(std::this_thread::get_id() == pool.owner_), start_(now()) {}

ThreadPool::Sharing::~Sharing() { (is_owner_ ? pool_.shared_seconds_ : seconds_in_jobs) += now() - start_; }

// A reader spends most of its life waiting, so only its CPU time says how busy it is.
double ThreadPool::Sharing::now() const { return seconds_by(is_owner_ ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID); }

std::jthread ThreadPool::start_reader(std::function<void(const std::stop_token&)> read) {
  return std::jthread([this, read = std::move(read)](const std::stop_token& stop) {
    read(stop);
    reader_seconds_ += seconds_by(CLOCK_THREAD_CPUTIME_ID) - seconds_in_jobs;
  });
}

ThreadPool::ThreadPool(size_t threads) : shares_(threads) {
  try {
    for (size_t thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { work(thread); });
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  announce(Wake::kAll);
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run_loop(size_t tasks, std::function<void(size_t)> body) {
  const Sharing sharing(*this);
  body_ = std::move(body);
  for (size_t thread = 0; thread < size(); ++thread) {
    shares_[thread].next.store(tasks * thread / size(), std::memory_order_relaxed);
    shares_[thread].end = tasks * (thread + 1) / size();
  }
  looping_ = true;
  open_ = true;
  announce(Wake::kAll);
  run_tasks(0);
  open_ = false;
  for (int spins = 0; visitors_ != 0; spins = std::min(spins + 1, kSpinsBeforeYield)) relax(spins);
  looping_ = false;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::run_tasks(size_t thread) {
  for (size_t i = 0; i < size(); ++i) {
    Share& share = shares_[(thread + i) % size()];
    for (size_t task = share.next++; task < share.end; task = share.next++) {
      try {
        body_(task);
      } catch (...) {
        const std::lock_guard lock(mutex_);
        if (!failure_) failure_ = std::current_exception();
      }
    }
  }
}

uint64_t ThreadPool::enqueue(std::function<void()> job) {
  std::unique_lock lock(mutex_);
  const uint64_t number = ++submitted_;
  jobs_.push_back({number, std::move(job)});
  ++queued_;
  lock.unlock();
  announce(Wake::kOne);
  return number;
}

bool ThreadPool::run_job(std::optional<uint64_t> number) {
  if (queued_ == 0) return false;
  std::unique_lock lock(mutex_);
  const auto found = number ? std::ranges::find(jobs_, *number, &QueuedJob::number) : jobs_.begin();
  if (found == jobs_.end()) return false;
  const std::function<void()> job = std::move(found->run);
  jobs_.erase(found);
  --queued_;
  lock.unlock();
  job();
  return true;
}

void ThreadPool::announce(Wake wake) {
  ++news_;
  if (sleepers_ == 0) return;
  // Taking the lock waits for a thread that is between its last look at the news and its sleep.
  std::unique_lock{mutex_}.unlock();
  wake == Wake::kAll ? wake_.notify_all() : wake_.notify_one();
}

void ThreadPool::wait_for_news(uint64_t seen) {
  for (int spins = 0; spins < kSpinsBeforeSleep; ++spins) {
    if (news_ != seen) return;
    relax(spins);
  }
  std::unique_lock lock(mutex_);
  ++sleepers_;
  wake_.wait(lock, [&] { return news_ != seen; });
  --sleepers_;
}

void ThreadPool::work(size_t thread) {
  for (uint64_t seen = news_; !stopping_; seen = news_) {
    // Registering before looking means that the owner either sees this visitor or has already closed the loop.
    ++visitors_;
    if (open_) run_tasks(thread);
    --visitors_;
    if (!run_job()) wait_for_news(seen);
  }
}

}  // namespace rectool
