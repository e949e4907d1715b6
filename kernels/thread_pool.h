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
#include <optional>
#include <thread>
#include <vector>

namespace rectool {

// Work that has been given to a ThreadPool, from which the result is awaited.
template <class T>
class PoolJob {
 public:
  PoolJob() = default;

  // Returns false once the result has been taken.
  bool valid() const { return result_.valid(); }

 private:
  friend class ThreadPool;
  PoolJob(uint64_t number, std::future<T> result) : number_(number), result_(std::move(result)) {}

  uint64_t number_ = 0;
  std::future<T> result_;
};

// The threads of a run. They serve parallel loops first and background jobs (parsing) in the gaps, so that reading and
// arithmetic share the cores without more threads than cores. A loop never waits for a thread that is busy with a job:
// whoever is free takes its tasks. Only the owning thread, which counts as one of the pool, runs loops; it and the
// readers submit and await jobs.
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

  // The work must own what it uses: it may outlive its PoolJob, or never run.
  template <class Work>
  auto submit(Work work) {
    using Result = decltype(work());
    auto task = std::make_shared<std::packaged_task<Result()>>(std::move(work));
    std::future<Result> result = task->get_future();
    return PoolJob<Result>(enqueue([task] { (*task)(); }), std::move(result));
  }

  // Runs the job here if no thread has started it, and otherwise waits for it.
  template <class T>
  T await(PoolJob<T> job) {
    const Sharing sharing(*this);
    run_job(job.number_);
    return job.result_.get();
  }

  // It works as `await` does, but runs other jobs instead of waiting. Those may be long, so it is for a caller with
  // nothing urgent to do.
  template <class T>
  T help_until_done(PoolJob<T> job) {
    const Sharing sharing(*this);
    run_job(job.number_);
    while (job.result_.wait_for(std::chrono::seconds(0)) != std::future_status::ready && run_job()) {
    }
    return job.result_.get();
  }

  // Starts a thread beside the pool's, for work that blocks on files and cannot be divided.
  std::jthread start_reader(std::function<void(const std::stop_token&)> read);

  // How long the owner has been in loops and jobs, which more threads would shorten. The rest of its time is serial.
  double shared_seconds() const { return shared_seconds_; }
  // The CPU time of the readers that have ended, less that of the jobs that they ran. It is serial too.
  double reader_seconds() const { return reader_seconds_; }

 private:
  // While one exists, its thread's time does not count as serial.
  class Sharing {
   public:
    explicit Sharing(ThreadPool& pool);
    Sharing(const Sharing&) = delete;
    Sharing& operator=(const Sharing&) = delete;
    ~Sharing();

   private:
    double now() const;

    ThreadPool& pool_;
    bool is_owner_;
    double start_;
  };

  struct QueuedJob {
    uint64_t number;
    std::function<void()> run;
  };

  // A thread starts on its own share of a loop, which keeps the same rows in the same cache from one operation to the
  // next, and then helps with the others.
  struct alignas(64) Share {
    std::atomic<size_t> next = 0;
    size_t end = 0;
  };

  void run_loop(size_t tasks, std::function<void(size_t)> body);
  void run_tasks(size_t thread);
  uint64_t enqueue(std::function<void()> job);
  // Runs the job of that number, or else the oldest. False if it is not in the queue.
  bool run_job(std::optional<uint64_t> number = {});
  enum class Wake { kOne, kAll };
  void announce(Wake wake);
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

  alignas(64) double shared_seconds_ = 0;
  std::atomic<double> reader_seconds_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<QueuedJob> jobs_;
  uint64_t submitted_ = 0;
  std::vector<std::thread> workers_;
};

}  // namespace rectool
