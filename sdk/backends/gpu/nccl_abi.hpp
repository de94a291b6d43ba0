// What we use of NCCL, and of RCCL, which has the same interface. The stand-in holds it against nccl.h.
#pragma once

#include <cstddef>

namespace ingot::backends::gpu::nccl {

struct UniqueId {
  char bytes[128];
};

constexpr int kSum = 0, kBytes = 1, kFloats = 7;

// As X(our name, symbol, parameters). Each returns 0 or an error code.
#define INGOT_NCCL_CALLS(X)                                                        \
  X(make_id, ncclGetUniqueId, nccl::UniqueId*)                                     \
  X(join, ncclCommInitRank, void**, int, nccl::UniqueId, int)                      \
  X(abort, ncclCommAbort, void*)                                                   \
  X(late_error, ncclCommGetAsyncError, void*, int*)                                \
  X(all_reduce, ncclAllReduce, const void*, void*, size_t, int, int, void*, void*) \
  X(all_gather, ncclAllGather, const void*, void*, size_t, int, void*, void*)

}  // namespace ingot::backends::gpu::nccl
