#include "kernels/cpu/thread_pool.hpp"

#include <algorithm>
#include <chrono>
#include <ctime>

#include "tests/support/expect.hpp"

namespace ingot::test {
namespace {

using kernels::cpu::ThreadPool;

TEST_CASE("each task runs once, and the caller sees its work, with more threads than cores too") {
  for (const int threads : {1, 2, 2 * static_cast<int>(std::thread::hardware_concurrency()) + 3}) {
    ThreadPool pool(threads);
    CHECK(pool.threads() == threads);
    int wrong_jobs = 0;
    for (int job = 0; job < 2000; ++job) {
      std::vector<int> runs(job * 7 % 61);  // not atomic: the pool must order the writes
      pool.run(std::ssize(runs), [&](int64_t index) { ++runs[index]; });
      wrong_jobs += std::count(runs.begin(), runs.end(), 1) == std::ssize(runs) ? 0 : 1;
    }
    CHECK(wrong_jobs == 0);
  }
}

TEST_CASE("a job stops for a rival between tasks, and then goes on with the rest") {
  struct Impatient final : ThreadPool::Rival {
    ThreadPool& pool;
    std::atomic<int> begun = 0, ended = 0;
    int served_at = 0, turns = 0, interrupted = 0;

    explicit Impatient(ThreadPool& shared) : pool(shared) {}
    bool is_waiting() const override { return ended >= served_at + 10; }
    void give_way() override {
      interrupted += begun - ended;
      served_at = ended;
      ++turns;
      pool.run(7, [](int64_t) {});
    }
  };
  for (const int threads : {1, 4}) {
    ThreadPool pool(threads);
    Impatient rival(pool);
    pool.yield_to(&rival);
    std::vector<int> runs(1000);
    pool.run(std::ssize(runs), [&](int64_t index) {
      ++rival.begun;
      ++runs[index];
      ++rival.ended;
    });
    CHECK(std::count(runs.begin(), runs.end(), 1) == 1000);
    CHECK(rival.turns >= 1000 / (10 + threads) - 1);
    CHECK(rival.interrupted == 0);
  }
}

TEST_CASE("a workspace is one thread's, and holds nothing from an earlier job") {
  for (const int threads : {1, 3}) {
    ThreadPool pool(threads);
    std::atomic<int> stale = 0, fresh = 0;
    for (int64_t job = 0; job < 200; ++job) {
      pool.run(20, [&](int64_t index, kernels::cpu::Workspace& workspace) {
        auto& noted = *reinterpret_cast<int64_t*>(workspace.bytes + kernels::cpu::Workspace::kBytes - 8);
        const int64_t before = workspace.contents[0];
        stale += before != -1 && (before / 20 != job || noted != before) ? 1 : 0;
        fresh += before == -1 ? 1 : 0;
        noted = workspace.contents[0] = job * 20 + index;
      });
    }
    CHECK(stale == 0);
    CHECK(fresh <= 200 * threads);
  }
}

TEST_CASE("an idle pool takes no processor time") {
  ThreadPool pool(4);
  pool.run(100, [](int64_t) {});
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  CHECK(std::clock() - before < CLOCKS_PER_SEC / 50);  // spinning would take at least ten times that
}

TEST_CASE("workers that have gone to sleep all wake for the next job") {
  constexpr int kThreads = 4;
  ThreadPool pool(kThreads);
  for (int job = 0; job < 3; ++job) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    std::atomic<int> arrived = 0, met = 0;
    pool.run(kThreads, [&](int64_t) {
      ++arrived;
      while (arrived < kThreads && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
      met += arrived == kThreads ? 1 : 0;
    });
    CHECK(met == kThreads);
  }
}

}  // namespace
}  // namespace ingot::test
