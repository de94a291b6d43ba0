#include "kernels/cpu/thread_pool.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

namespace ingot::kernels::cpu {
namespace {

// Long enough to bridge the sampling between two tokens, and short beside the gap between two frames.
constexpr std::chrono::microseconds kSpinTime{500};

// Waits a moment. After the first few microseconds it offers the core, in case another thread needs it more.
void relax(int& attempts) {
  if (++attempts > 256) return std::this_thread::yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

constexpr int64_t next_of(uint64_t tickets) { return static_cast<int64_t>(tickets & UINT32_MAX); }
constexpr int64_t end_of(uint64_t tickets) { return static_cast<int64_t>(tickets >> 32); }
constexpr int64_t count_of(uint64_t tickets) { return end_of(tickets) - next_of(tickets); }

}  // namespace

ThreadPool::ThreadPool(int threads) : seats_(std::clamp(threads, 1, kMostThreads)), process_(::getpid()) {
  furnish(seats_[0]);
  workers_.reserve(seats_.size());
  try {
    for (; threads_ < std::ssize(seats_); ++threads_) {
      furnish(seats_[threads_]);
      workers_.emplace_back([this, thread = threads_] { work(thread); });
    }
  } catch (const std::exception&) {  // the threads that did start do the work
  }
}

void ThreadPool::furnish(Seat& seat) {
  seat.memory.reset(new std::byte[Workspace::kBytes + 64]);
  seat.workspace.bytes = seat.memory.get() + (-reinterpret_cast<uintptr_t>(seat.memory.get()) & 63);
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run_erased(int64_t count, const void* task, Call call) {
  if (count == 1 || threads_ == 1) return run_alone(count, task, call);
  uint64_t runs[kMostThreads];
  for (int64_t thread = 0, first = 0; thread < threads_; ++thread) {
    const int64_t end = ((thread + 1) * count + threads_ - 1) / threads_;
    runs[thread] = static_cast<uint64_t>(end) << 32 | std::exchange(first, end);
  }
  while (count > 0) {
    if (is_wanted()) rival_->give_way();
    count = run_together(count, runs, task, call);
  }
}

void ThreadPool::run_alone(int64_t count, const void* task, Call call) {
  Workspace& workspace = seats_[0].workspace;
  for (int64_t index = 0; index < count; ++index) {
    const bool gives_way = is_wanted();
    if (gives_way) rival_->give_way();
    if (gives_way || index == 0) std::ranges::fill(workspace.contents, -1);
    call(task, index, workspace);
  }
}

int64_t ThreadPool::run_together(int64_t count, uint64_t* runs, const void* task, Call call) {
  task_ = task;
  call_ = call;
  withdrawn_ = runs;
  unfinished_.store(count, std::memory_order_relaxed);
  for (int thread = 0; thread < threads_; ++thread) std::ranges::fill(seats_[thread].workspace.contents, -1);
  for (int thread = threads_; thread-- > 0;) seats_[thread].tickets = std::exchange(runs[thread], 0);
  if (sleepers_ > 0 && ::getpid() == process_) {
    { const std::lock_guard lock(mutex_); }  // a worker that has just found no task is by now waiting
    wake_.notify_all();
  }
  take_tasks(0);
  for (int attempts = 0; unfinished_.load(std::memory_order_acquire) > 0;) relax(attempts);
  int64_t left = 0;
  for (int thread = 0; thread < threads_; ++thread) left += count_of(runs[thread]);
  return left;
}

// Takes every task that has not begun, runs none, and returns their number.
int64_t ThreadPool::withdraw_tasks() {
  int64_t count = 0;
  for (int thread = 0; thread < threads_; ++thread) {
    const uint64_t left = seats_[thread].tickets.exchange(0);
    if (count_of(left) > 0) withdrawn_[thread] = left;
    count += count_of(left);
  }
  return count;
}

void ThreadPool::take_tasks(int thread) {
  int64_t done = 0;
  for (size_t turn = 0; turn < seats_.size(); ++turn) {
    std::atomic<uint64_t>& tickets = seats_[(thread + turn) % seats_.size()].tickets;
    for (uint64_t seen = tickets.load(std::memory_order_relaxed); count_of(seen) > 0;) {
      const uint64_t rest = turn == 0 ? seen + 1 : seen - (uint64_t{1} << 32);
      if (!tickets.compare_exchange_weak(seen, rest, std::memory_order_acquire, std::memory_order_relaxed)) continue;
      call_(task_, turn == 0 ? next_of(seen) : end_of(rest), seats_[thread].workspace);
      done += 1 + (is_wanted() ? withdraw_tasks() : 0);
      seen = tickets.load(std::memory_order_relaxed);
    }
  }
  if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
}

void ThreadPool::work(int thread) {
  using Clock = std::chrono::steady_clock;
  const auto is_called = [&] { return count_of(seats_[thread].tickets) > 0 || stopping_; };
  while (!stopping_) {
    take_tasks(thread);
    const Clock::time_point deadline = Clock::now() + kSpinTime;
    for (int attempts = 0; !is_called(); relax(attempts)) {
      if (attempts < 256 || Clock::now() < deadline) continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      wake_.wait(lock, is_called);
      --sleepers_;
      break;
    }
  }
}

}  // namespace ingot::kernels::cpu
