#include "kernels/thread_pool.h"

#include <hwy/cache_control.h>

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

}  // namespace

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
  announce();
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
  announce();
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

void ThreadPool::enqueue(std::function<void()> job) {
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    ++queued_;
  }
  announce();
}

bool ThreadPool::run_job() {
  if (queued_ == 0) return false;
  std::unique_lock lock(mutex_);
  if (jobs_.empty()) return false;
  const std::function<void()> job = std::move(jobs_.front());
  jobs_.pop_front();
  --queued_;
  lock.unlock();
  job();
  return true;
}

void ThreadPool::announce() {
  ++news_;
  if (sleepers_ == 0) return;
  const std::lock_guard lock(mutex_);
  wake_.notify_all();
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
