// A pool of threads that share out numbered tasks. The CPU backend owns one, and each family gives it work.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <type_traits>
#include <vector>

namespace ingot::kernels::cpu {

// The memory that one thread has for its tasks. Only the pages that tasks use become resident.
struct Workspace {
  static constexpr int64_t kBytes = 3 << 19;

  std::byte* bytes;  // aligned to a cache line
  // A task may note here what it leaves in the memory, for the thread's later tasks. Each is -1 when a job begins, and
  // after a rival has used the pool.
  int64_t contents[2];
};

// Each thread starts with its own run of a job's tasks, and takes from the ends of the others' runs when that is done.
// So if two jobs number their tasks alike, a thread mostly reads what it wrote itself, from its own cache.
//
// The caller works too, and waits for tasks, not for threads: a worker that the system has set aside holds nobody up
// unless it has a task. Between jobs, workers spin for a moment, and then sleep.
class ThreadPool {
 public:
  // Someone who may want the pool before a job has ended.
  class Rival {
   public:
    // Any of the pool's threads may ask.
    virtual bool is_waiting() const = 0;
    // The caller of run() calls it while no task is running. Until it returns, others may use the pool. It may throw,
    // to abandon the job.
    virtual void give_way() = 0;

   protected:
    ~Rival() = default;
  };

  static constexpr int kMostThreads = 256;

  // Starts as many of the threads - 1 workers as the system allows.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return threads_; }

  // Sets the rival for the jobs that follow. It must outlive them.
  void yield_to(Rival* rival) { rival_ = rival; }

  // Calls task(index), or task(index, workspace), for each index below `count`, which is below 2^32. One caller at a
  // time. Allocates nothing.
  template <class Task>
  void run(int64_t count, const Task& task) {
    run_erased(count, &task, [](const void* erased, int64_t index, Workspace& workspace) {
      if constexpr (std::is_invocable_v<Task, int64_t>) {
        (*static_cast<const Task*>(erased))(index);
      } else {
        (*static_cast<const Task*>(erased))(index, workspace);
      }
    });
  }

 private:
  using Call = void (*)(const void*, int64_t, Workspace&);

  struct alignas(64) Seat {
    // The end of the thread's run of tasks in the high half, and its next task in the low. Whoever shortens the run
    // owns that task, and the job can't end, nor its fields change, until the task is done.
    std::atomic<uint64_t> tickets = 0;
    Workspace workspace{};
    std::unique_ptr<std::byte[]> memory;
  };

  static void furnish(Seat& seat);
  void run_erased(int64_t count, const void* task, Call call);
  void run_alone(int64_t count, const void* task, Call call);
  // Runs the tickets in `runs`, and leaves there those that a rival kept from starting. Returns their number.
  int64_t run_together(int64_t count, uint64_t* runs, const void* task, Call call);
  bool is_wanted() const { return rival_ != nullptr && rival_->is_waiting(); }
  int64_t withdraw_tasks();
  void take_tasks(int thread);
  void work(int thread);

  std::vector<Seat> seats_;

  alignas(64) const void* task_ = nullptr;
  Call call_ = nullptr;
  Rival* rival_ = nullptr;
  uint64_t* withdrawn_ = nullptr;
  int threads_ = 1;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;

  alignas(64) std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> workers_;
  int process_;  // The workers are in this process. After fork(), the caller of run() does every task.
};

}  // namespace ingot::kernels::cpu
