#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace rectool {

// The threads of a run. They serve parallel loops first and background jobs (parsing) in the gaps, so that reading and
// arithmetic share the cores without more threads than cores. A loop never waits for a thread that is busy with a job:
// whoever is free takes its tasks. Only the owning thread, which counts as one of the pool, runs loops; any may
// submit and await jobs.
class ThreadPool {
 public:
  explicit ThreadPool(size_t threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  size_t size() const { return shares_.size(); }

  // Calls body(task) for each task in [0, tasks) and rethrows the first exception. A loop inside a loop is serial.
  template <class Body>
  void parallel_for(size_t tasks, const Body& body) {
    if (tasks <= 1 || looping_) {
      for (size_t task = 0; task < tasks; ++task) body(task);
    } else {
      run_loop(tasks, std::cref(body));
    }
  }

  // The job must own what it uses: it may outlive its future, or never run.
  template <class Job>
  auto submit(Job job) {
    auto task = std::make_shared<std::packaged_task<decltype(job())()>>(std::move(job));
    enqueue([task] { (*task)(); });
    return task->get_future();
  }

  // Runs queued jobs until this one is done.
  template <class T>
  T await(std::future<T> future) {
    const Sharing sharing(*this);
    while (future.wait_for(std::chrono::seconds(0)) != std::future_status::ready && run_job()) {
    }
    return future.get();
  }

  // How long the owner has been in loops and jobs, which more threads would shorten. The rest of its time is serial.
  double shared_seconds() const { return shared_.count(); }

 private:
  using Clock = std::chrono::steady_clock;

  class Sharing {
   public:
    explicit Sharing(ThreadPool& pool) : pool_(pool) {}
    Sharing(const Sharing&) = delete;
    Sharing& operator=(const Sharing&) = delete;
    ~Sharing() {
      if (std::this_thread::get_id() == pool_.owner_) pool_.shared_ += Clock::now() - start_;
    }

   private:
    ThreadPool& pool_;
    Clock::time_point start_ = Clock::now();
  };

  // A thread starts on its own share of a loop, which keeps the same rows in the same cache from one operation to the
  // next, and then helps with the others.
  struct alignas(64) Share {
    std::atomic<size_t> next = 0;
    size_t end = 0;
  };

  void run_loop(size_t tasks, std::function<void(size_t)> body);
  void run_tasks(size_t thread);
  void enqueue(std::function<void()> job);
  bool run_job();
  void announce();
  void wait_for_news(uint64_t seen);
  void work(size_t thread);
  void stop();

  std::thread::id owner_ = std::this_thread::get_id();
  std::vector<Share> shares_;
  std::function<void(size_t)> body_;
  std::exception_ptr failure_;
  bool looping_ = false;                          // from before a loop opens until its last visitor has left
  alignas(64) std::atomic<bool> open_ = false;    // whether workers may join the loop
  std::atomic<uint64_t> news_ = 0;                // counts loops and jobs
  alignas(64) std::atomic<size_t> visitors_ = 0;  // workers inside the loop
  alignas(64) std::atomic<size_t> sleepers_ = 0;
  std::atomic<size_t> queued_ = 0;
  std::atomic<bool> stopping_ = false;

  alignas(64) std::chrono::duration<double> shared_{};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::thread> workers_;
};

}  // namespace rectool
