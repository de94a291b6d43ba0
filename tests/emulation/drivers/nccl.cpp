// The stand-in libnccl.so.2 and librccl.so.1, for ranks that are threads of one process. It is built against nccl.h.
#pragma GCC visibility push(default)
#include <nccl.h>
#pragma GCC visibility pop

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <mutex>
#include <set>
#include <vector>

#include "sdk/backends/gpu/nccl_abi.hpp"
#pragma GCC visibility push(default)
#include "tests/emulation/stand_in.h"
#pragma GCC visibility pop

namespace {

namespace nccl = ingot::backends::gpu::nccl;

// What decides how a parameter is passed.
template <class T>
constexpr std::array<size_t, 4> kPassing = {sizeof(T), alignof(T), std::is_pointer_v<T>,
                                            std::is_class_v<T>};  // NOLINT(bugprone-sizeof-expression)

template <class... Ours>
struct Call {
  template <class... Theirs>
  static constexpr bool matches(ncclResult_t (* /*function*/)(Theirs...)) {
    return std::array{kPassing<Ours>..., kPassing<int>} == std::array{kPassing<Theirs>..., kPassing<ncclResult_t>};
  }
};

#define INGOT_CHECK(name, symbol, ...) static_assert(Call<__VA_ARGS__>::matches(symbol));
INGOT_NCCL_CALLS(INGOT_CHECK)
static_assert(nccl::kSum == ncclSum && nccl::kBytes == ncclUint8 && nccl::kFloats == ncclFloat32 && ncclSuccess == 0);

using Bytes = std::vector<char>;

struct Clique {
  std::vector<Bytes> arriving, complete;
  int arrived = 0;
  uint64_t rounds = 0;
};

struct Shared {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Clique> cliques;  // by id
};
Shared& shared = *new Shared();

}  // namespace

struct ncclComm {  // NOLINT(readability-identifier-naming)
  Clique& clique;
  int rank, ranks, device;
  bool aborted = false;

  // Every rank's bytes, or none once it is aborted.
  std::vector<Bytes> exchange(Bytes own, bool stalls = false) {
    std::unique_lock lock(shared.mutex);
    const uint64_t round = clique.rounds;
    clique.arriving.resize(ranks);
    clique.arriving[rank] = std::move(own);
    if (!stalls && ++clique.arrived == ranks) {
      clique = {{}, clique.arriving, 0, round + 1};
      shared.changed.notify_all();
    }
    shared.changed.wait(lock, [&] { return aborted || clique.rounds != round; });
    return aborted ? std::vector<Bytes>() : clique.complete;
  }

  ncclResult_t run(const void* input, void* output, size_t bytes, cudaStream_t stream, bool sums) {
    int current = -1;
    Bytes own(bytes), result;
    if (ingot_stand_in_current_device(&current) != 0 || current != device ||
        ingot_stand_in_read(own.data(), input, bytes, stream) != 0)
      return ncclUnhandledCudaError;
    const char* stalled = std::getenv("INGOT_STAND_IN_STALLED_RANK");
    for (const Bytes& part : exchange(std::move(own), stalled != nullptr && stalled[0] - '0' == rank)) {
      if (part.size() != bytes) return ncclInvalidUsage;
      for (size_t i = 0; sums && !result.empty() && i < bytes / 4; ++i)
        reinterpret_cast<float*>(result.data())[i] += reinterpret_cast<const float*>(part.data())[i];
      if (!sums || result.empty()) result.insert(result.end(), part.begin(), part.end());
    }
    return !result.empty() && ingot_stand_in_write(output, result.data(), result.size(), stream) == 0
               ? ncclSuccess
               : ncclInternalError;
  }
};

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  const std::lock_guard lock(shared.mutex);
  shared.cliques.emplace_back();
  Clique* clique = &shared.cliques.back();
  std::memcpy(&id->internal[NCCL_UNIQUE_ID_BYTES - sizeof(void*)], &clique,
              sizeof(void*));  // at the end, so all must arrive
  return ncclSuccess;
}

// As NCCL does, it refuses two ranks on one GPU.
ncclResult_t ncclCommInitRank(ncclComm_t* communicator, int ranks, ncclUniqueId id, int rank) {
  Clique* clique = nullptr;
  std::memcpy(&clique, &id.internal[NCCL_UNIQUE_ID_BYTES - sizeof(void*)], sizeof(void*));
  int device = -1;
  if (clique == nullptr || ingot_stand_in_current_device(&device) != 0) return ncclInvalidArgument;
  ncclComm own{*clique, rank, ranks, device};
  const std::vector<Bytes> devices = own.exchange({static_cast<char>(device)});
  if (std::set(devices.begin(), devices.end()).size() != devices.size()) return ncclInvalidUsage;
  *communicator = new ncclComm(own);  // never freed, since a call may still be in it when it is aborted
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  const std::lock_guard lock(shared.mutex);
  if (communicator->aborted) std::abort();  // NCCL has freed it
  communicator->aborted = true;
  shared.changed.notify_all();
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t /*communicator*/, ncclResult_t* error) { return *error = ncclSuccess; }

ncclResult_t ncclAllReduce(const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t operation,
                           ncclComm_t communicator, cudaStream_t stream) {
  if (type != ncclFloat32 || operation != ncclSum) return ncclInvalidArgument;
  return communicator->run(input, output, 4 * count, stream, true);
}

ncclResult_t ncclAllGather(const void* input, void* output, size_t count, ncclDataType_t type, ncclComm_t communicator,
                           cudaStream_t stream) {
  return type == ncclUint8 ? communicator->run(input, output, count, stream, false) : ncclInvalidArgument;
}
