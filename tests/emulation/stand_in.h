// Controls the stand-in drivers. Each library has these functions and a state of its own; reach them with dlsym.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// Makes the nth call from now (1 is the next) of an entry point return `code`. `symbol` is the exported name, as in
// "cuMemAlloc_v2", or "*" for every entry point that releases nothing. If `sticky`, queued work is dropped and every
// later call returns `code` too. A release that fails still frees its object. Replaces an earlier request.
void ingot_stand_in_fail(const char* symbol, int nth, int code, int sticky);
int ingot_stand_in_fired(void);
// Forgets the request, that it fired, and any sticky error, a failed kernel's too.
void ingot_stand_in_clear(void);

// For each device. Pinned memory counts on an integrated one. 0 restores the default, 8 GiB.
void ingot_stand_in_set_memory_limit(size_t bytes);
// 0 restores the default: 13000 for CUDA, 60300000 for HIP.
void ingot_stand_in_set_version(int version);

// Allocations, registrations, streams, events, graphs, their instances, modules, context retains and pushed contexts.
size_t ingot_stand_in_live_objects(void);
// These two count from the start of the process.
size_t ingot_stand_in_violations(void);
size_t ingot_stand_in_calls(const char* symbol);
// Whether the event that the host last waited for was created with the flag for a blocking wait.
int ingot_stand_in_last_wait_blocked(void);

// For the stand-in of NCCL. Each returns as an entry point does. A read waits for the stream, and a write doesn't.
int ingot_stand_in_current_device(int* device);
int ingot_stand_in_read(void* to, const void* from, size_t bytes, void* stream);
int ingot_stand_in_write(void* to, const void* from, size_t bytes, void* stream);

#ifdef __cplusplus
}
#endif
