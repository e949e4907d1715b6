#include <future>

#include "core/base/text.h"
#include "net/rendezvous/hosted_server.h"
#include "net/transport/client.h"
#include "tests/support/catch.h"

namespace rectool::test {
namespace {

// A server on loopback, with its workers as threads.
class LoopbackJob {
 public:
  explicit LoopbackJob(size_t workers) : workers_(workers) {}

  std::unique_ptr<Client> client(size_t rank, const std::string& seed = "1") {
    return std::make_unique<Client>(ClientOptions{{server_.address()}, rank, {workers_, 10, 30, {{"seed", seed}}}},
                                    log_);
  }

  // Gives each worker's result, or the message of its error.
  Names run(const std::function<std::string(Client&)>& work) {
    std::vector<std::future<std::string>> threads;
    for (size_t rank = 0; rank < workers_; ++rank) {
      threads.push_back(std::async(std::launch::async, [&, rank]() -> std::string {
        const std::unique_ptr<Client> own = client(rank);
        try {
          own->join();
          std::string result = work(*own);
          own->leave();
          return result;
        } catch (const Error& error) {
          return error.what();
        }
      }));
    }
    Names results;
    for (auto& thread : threads) results.push_back(thread.get());
    return results;
  }

 private:
  size_t workers_;
  SilentLog log_;
  HostedServer server_{{.address = {"127.0.0.1", 0}, .startup_timeout_s = 30}};
};

TEST_CASE("posts are collected in their order, with the parts by rank") {
  const Names results = LoopbackJob(3).run([](Client& client) {
    for (const char* round : {"a", "b"}) client.post(round + std::to_string(client.rank()), Collective::To::kAll);
    const std::string first = list_names(client.collect());
    return first + "; " + list_names(client.collect());
  });
  CHECK(results == Names(3, "a0, a1, a2; b0, b1, b2"));
}

TEST_CASE("each worker gets all the items of the others, however uneven their lists are") {
  const Names results = LoopbackJob(3).run([](Client& client) {
    uint64_t sum = 0;
    client.gather_items(
        client.rank() * 200'000, [](size_t number, ByteWriter& writer) { writer.put<uint8_t>(number % 2); },
        [&](ByteReader& reader) { sum += reader.get<uint8_t>(); });
    return std::to_string(sum);
  });
  CHECK(results == Names{"300000", "200000", "100000"});
}

TEST_CASE("one worker's failure reaches the others with its own message") {
  const Names results = LoopbackJob(2).run([](Client& client) {
    if (client.rank() == 1) client.abort(DataError("rows.csv:7: a bad id"));
    client.barrier();
    return "went on";
  });
  CHECK(results == Names(2, "rows.csv:7: a bad id"));
}

TEST_CASE("a worker with other settings, or with a rank that is taken, is refused by name") {
  LoopbackJob job(2);
  const std::unique_ptr<Client> first = job.client(0);
  REQUIRE(first->try_connect(30));
  CHECK_THROWS_WITH(job.client(1, "2")->join(), Catch::Contains("seed is '2', and '1' in the job"));
  CHECK_THROWS_WITH(job.client(0)->join(), Catch::Contains("rank 0 is taken"));
}

}  // namespace
}  // namespace rectool::test
