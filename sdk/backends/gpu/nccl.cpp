#include "sdk/backends/gpu/nccl.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "sdk/backends/gpu/buffer.hpp"
#include "sdk/backends/gpu/nccl_abi.hpp"

namespace ingot::backends::gpu {
namespace {

// It is never closed, since it runs threads.
struct Nccl {
#define INGOT_DECLARE(name, symbol, ...) int (*name)(__VA_ARGS__) = nullptr;  // NOLINT(bugprone-macro-parentheses)
  INGOT_NCCL_CALLS(INGOT_DECLARE)
#undef INGOT_DECLARE
  const char* name = "";  // if it is whole

  explicit Nccl(const Context& context) {
    const bool is_cuda = context.driver->backend == "cuda";
    void* library = ::dlopen(is_cuda ? "libnccl.so.2" : "librccl.so.1", RTLD_NOW | RTLD_LOCAL);
    bool whole = library != nullptr;
#define INGOT_FIND(name, symbol, ...)                                              \
  if (whole) (name) = reinterpret_cast<decltype(name)>(::dlsym(library, #symbol)); \
  whole = (name) != nullptr;
    INGOT_NCCL_CALLS(INGOT_FIND)
#undef INGOT_FIND
    if (whole) name = is_cuda ? "NCCL" : "RCCL";
  }
};

// The library waits for a rank without end. So a thread watches the clock, and aborts what is late.
class NcclLink : public DeviceLink {
 public:
  NcclLink(const Context& context, const Nccl& api, Handle stream, Owned ended, void* communicator, int64_t timeout_ms)
      : context_(context),
        api_(api),
        stream_(stream),
        ended_(std::move(ended)),
        communicator_(communicator),
        timeout_(timeout_ms),
        watchdog_([this] { watch(); }) {}

  ~NcclLink() override {
    std::unique_lock lock(mutex_);
    closing_ = true;
    lock.unlock();
    wake_.notify_one();
    watchdog_.join();
    abort();  // nothing is in flight, and unlike ncclCommDestroy it waits for no other rank
  }

  Status exchange(Exchange kind, const kernels::Region& input, const kernels::Region& output) override {
    const Scope scope(context_);
    INGOT_TRY(scope.status());
    INGOT_TRY(set_deadline(Clock::now() + timeout_));
    int result = 0;
    const Status waited = context_.submit(stream_, ended_.get(), "exchanging with the other ranks", [&] {
      void *from = address_of(input), *to = address_of(output);
      result = kind == Exchange::all_reduce
                   ? api_.all_reduce(from, to, input.bytes / 4, nccl::kFloats, nccl::kSum, communicator_, stream_)
                   : api_.all_gather(from, to, input.bytes, nccl::kBytes, communicator_, stream_);
      return 0;
    });
    INGOT_TRY(set_deadline(Clock::time_point::max()));
    INGOT_TRY(waited);
    if (result == 0) api_.late_error(communicator_, &result);
    if (result == 0) return {};
    return error(Code::device_lost, api_.name, " failed with error ", result, ". NCCL_DEBUG=WARN makes it say why");
  }

 private:
  using Clock = std::chrono::steady_clock;

  static void* address_of(const kernels::Region& region) {
    return reinterpret_cast<void*>(buffer_of(region).address + region.offset);
  }

  Status set_deadline(Clock::time_point deadline) {
    const std::lock_guard lock(mutex_);
    deadline_ = deadline;
    if (!aborted_) return {};
    return error(Code::device_lost, "another rank didn't answer ", api_.name, " within ", timeout_.count(), " ms");
  }

  void watch() {
    std::unique_lock lock(mutex_);
    while (!wake_.wait_for(lock, std::chrono::milliseconds(200), [&] { return closing_; })) {
      if (Clock::now() > deadline_) abort();
    }
  }

  void abort() {
    const Scope scope(context_);
    if (!std::exchange(aborted_, true)) api_.abort(communicator_);
  }

  const Context& context_;
  const Nccl api_;
  Handle stream_;
  Owned ended_;
  void* communicator_;
  std::chrono::milliseconds timeout_;
  std::mutex mutex_;
  std::condition_variable wake_;
  Clock::time_point deadline_ = Clock::time_point::max();
  bool closing_ = false, aborted_ = false;
  std::thread watchdog_;  // last, as it uses the rest
};

}  // namespace

const char* nccl_library(const Context& context) { return Nccl(context).name; }

Result<std::unique_ptr<DeviceLink>> open_nccl_link(const Context& context, Handle stream, const Meeting& meeting) {
  struct Word {
    int result = 0;
    nccl::UniqueId id = {};
  } own;
  std::vector<Word> all(meeting.ranks);
  const auto all_are_well = [&] {
    return std::all_of(all.begin(), all.end(), [](const Word& w) { return w.result == 0; });
  };
  const Nccl api(context);
  const Scope scope(context);
  INGOT_TRY(scope.status());
  INGOT_ASSIGN(Owned ended, context.new_event());
  if (meeting.rank == 0) own.result = api.make_id(&own.id);
  INGOT_TRY(meeting.all_gather(&own, all.data(), sizeof own));
  std::unique_ptr<DeviceLink> link;
  if (!all_are_well()) return link;
  void* communicator = nullptr;
  own.result = api.join(&communicator, meeting.ranks, all[0].id, meeting.rank);
  if (own.result == 0)
    link = std::make_unique<NcclLink>(context, api, stream, std::move(ended), communicator, meeting.timeout_ms);
  INGOT_TRY(meeting.all_gather(&own, all.data(), sizeof own));
  if (!all_are_well()) link.reset();
  return link;
}

}  // namespace ingot::backends::gpu
