#include "kernels/thread_pool.h"

#include <algorithm>

#include "tests/support/catch.h"

namespace rectool {
namespace {

TEST_CASE("a loop runs each task once, also inside a loop and beside jobs") {
  ThreadPool pool(GENERATE(1, 2, 5));
  for (size_t tasks = 0; tasks < 200; ++tasks) {
    auto job = pool.submit([tasks] { return tasks * 2; });
    std::vector<int> runs(tasks * 3);
    pool.parallel_for(tasks,
                      [&](size_t outer) { pool.parallel_for(3, [&](size_t inner) { ++runs[outer * 3 + inner]; }); });
    REQUIRE(std::ranges::all_of(runs, [](int count) { return count == 1; }));
    const size_t doubled = pool.await(std::move(job));
    REQUIRE(doubled == tasks * 2);
  }
}

TEST_CASE("a loop does not wait for a thread that is busy with a job") {
  ThreadPool pool(2);
  std::promise<void> started;
  std::promise<void> release;
  auto job = pool.submit([&] {
    started.set_value();
    release.get_future().wait();
  });
  started.get_future().wait();
  std::atomic<size_t> sum = 0;
  pool.parallel_for(10, [&](size_t task) { sum += task; });
  CHECK(sum == 45);
  release.set_value();
  pool.await(std::move(job));
}

TEST_CASE("awaiting a job runs that job and no other") {
  ThreadPool pool(1);
  std::vector<int> order;
  auto first = pool.submit([&] { order.push_back(1); });
  auto second = pool.submit([&] { order.push_back(2); });
  pool.await(std::move(second));
  CHECK(order == std::vector{2});
  pool.help_until_done(std::move(first));
  CHECK(order == std::vector{2, 1});
}

TEST_CASE("an error on any thread reaches the owner") {
  ThreadPool pool(3);
  const auto fail_last = [](size_t task) {
    if (task == 63) throw std::runtime_error("task");
  };
  CHECK_THROWS_WITH(pool.parallel_for(64, fail_last), "task");
  CHECK_NOTHROW(pool.parallel_for(63, fail_last));
  CHECK_THROWS_WITH(pool.await(pool.submit([] { throw std::runtime_error("job"); })), "job");
}

}  // namespace
}  // namespace rectool
