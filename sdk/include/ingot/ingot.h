/* Ingot's runtime: opens a model file and runs it on a device. C99. Link with libingot.
 *
 * Errors     A call that can fail returns ingot_status*: NULL on success, else an error that the caller frees. After
 *            an error, every object is still usable. Nothing aborts or prints.
 * Ownership  What a call opens or creates, the caller releases, in any order: an executor keeps its model, its
 *            device and its buffers alive. Releasing NULL does nothing. Other pointers are borrowed, for as long as
 *            each call says.
 * Threads    Devices and models may be used by any number of threads at once. An executor serves one thread at a time.
 * Growth     A struct that begins with `size` may gain fields: zero it, and set `size` to its sizeof. Zero selects a
 *            field's default, and NULL in place of options selects them all.
 */
#ifndef INGOT_INGOT_H
#define INGOT_INGOT_H

#include <stddef.h>
#include <stdint.h>

#define INGOT_API __attribute__((visibility("default")))
#define INGOT_MAX_RANK 8
#define INGOT_ALIGNMENT 256

#ifdef __cplusplus
extern "C" {
#endif

/* The library's version, as "MAJOR.MINOR.PATCH". */
INGOT_API const char* ingot_version(void);

/* ---- Status ---- */

typedef enum ingot_code {
  INGOT_OK = 0,
  INGOT_INVALID_ARGUMENT = 1,
  INGOT_NOT_FOUND = 2,
  INGOT_IO_ERROR = 3,
  INGOT_BAD_MODEL = 4,   /* the file is damaged, or is not a model */
  INGOT_UNSUPPORTED = 5, /* understood, but beyond this version or this device */
  INGOT_OUT_OF_MEMORY = 6,
  INGOT_OUT_OF_RANGE = 7, /* a size beyond its bounds, or an index beyond its tensor */
  INGOT_DEVICE_UNAVAILABLE = 8,
  INGOT_DEVICE_LOST = 9, /* release the device and its executors, and open it again */
  INGOT_CANCELLED = 10,
  INGOT_INTERNAL = 11,
  INGOT_MUST_RESTART = 12 /* a GPU's driver is beyond recovery until the process restarts; other devices still work */
} ingot_code;

typedef struct ingot_status ingot_status;

/* Copies `message`. Returns NULL for INGOT_OK. */
INGOT_API ingot_status* ingot_status_create(ingot_code code, const char* message);
/* These take NULL, as success. The message lives as long as the status. */
INGOT_API ingot_code ingot_status_code(const ingot_status* status);
INGOT_API const char* ingot_status_message(const ingot_status* status);
INGOT_API void ingot_status_release(ingot_status* status);

/* ---- Logs ---- */

typedef enum ingot_log_level {
  INGOT_LOG_NOTE = 1,   /* what was chosen: a device, where the weights are, how much memory */
  INGOT_LOG_WARNING = 2 /* it works, but not as well as it might. An error is a status, and is not logged */
} ingot_log_level;

/* `write` may be called on several threads at once, and must not call Ingot. `message` lives for that call. Without
 * it, nothing is logged. */
typedef struct ingot_log {
  void (*write)(ingot_log_level level, const char* message, void* user);
  void* user;
} ingot_log;

/* ---- Devices ---- */

typedef struct ingot_device ingot_device;

typedef struct ingot_device_info {
  size_t size;      /* set by the library */
  const char* id;   /* what ingot_device_open takes: "cpu", "vulkan:0" */
  const char* name; /* the hardware's own name */
  int available;    /* whether it can be opened */
  /* Why it can't be opened, or why "auto" passes over it; else "". Of a device that "auto" opened: a line for each GPU
   * or driver that it found and couldn't open. */
  const char* reason;
} ingot_device_info;

/* Calls `visit` for each device, and once for each backend that has none. `info` lives for that call. */
INGOT_API ingot_status* ingot_device_list(void (*visit)(const ingot_device_info* info, void* user), void* user);

/* How the processes of a sharded model reach each other: ingot/mpi.h has one, or fill in your own. Every rank makes the
 * same calls in the same order, with the same sizes. The buffers are host memory, and don't overlap. A call returns
 * NULL when `output` is complete, or else a message that lives until the next call. It must give up on a silent rank.
 */
typedef struct ingot_communicator {
  size_t size;
  int32_t rank, ranks;
  void* user;
  /* The sum of all ranks' inputs, with the same bits on each. */
  const char* (*all_reduce)(void* user, const float* input, float* output, size_t count);
  /* All ranks' inputs, of `bytes` each, in the order of the ranks. */
  const char* (*all_gather)(void* user, const void* input, void* output, size_t bytes);
} ingot_communicator;

typedef struct ingot_device_options {
  size_t size;
  int32_t threads;             /* for the CPU; default: the fast cores that this process may use */
  const char* cache_directory; /* keeps a GPU's check, pipelines and tuning between runs; default: nowhere */
  int no_graphs;               /* CUDA and ROCm launch kernels one by one, and never make a graph */
  int copy_weights;            /* a GPU copies the weights, even where it could read the mapped file in place */
  /* Makes the device one rank of a sharded model. It is copied, and `user` must outlive the device's executors. All
   * ranks create and run their executors in one order, one at a time, with the same inputs. */
  const ingot_communicator* communicator;
  int32_t timeout_ms; /* how long NCCL or RCCL waits for another rank; default: a minute */
  /* Lets a device multiply in f16, which rounds. The float operands of matrix units are then rounded, and CUDA and ROCm
   * store them as f16 between steps. So the inputs and weights of a matmul or a convolution, and a convolution's
   * results, must stay within 65,504. Vulkan also multiplies int8 codes in f16, for GPUs that have no integer dot
   * product, unless their scales are static. An ARM CPU that has f16 instructions multiplies floats with them, and sums
   * 16 terms at a time in f16, so those sums must stay within 65,504 too. */
  int f16_arithmetic;
  /* The CPU's kernels: "avx512-vnni", "avx512", "avx2" or "baseline"; "neon-i8mm", "neon-dotprod" or "neon". It fails
   * if the processor lacks them. Default: the best that it has. */
  const char* instructions;
  ingot_log log; /* for the device, and its executors for as long as they live */
} ingot_device_options;

/* `id` is "auto" (or NULL), "cpu", "reference", or "cuda", "rocm" or "vulkan" with an optional ":N". A device that is
 * named opens, or the call fails: it never falls back. Executors on one CPU device share its threads, and take turns.
 *
 * A GPU must first give known answers, unless the cache says that it has. A fast path that fails is turned off, with a
 * warning in the log. A GPU that is wrong without any doesn't open.
 *
 * For a sharded model, `id` has one for each rank, with commas: "cuda:0,cuda:1". All ranks then run in this process,
 * behind one executor. With a communicator, only its own rank does, and `id` may also be that rank's alone. */
INGOT_API ingot_status* ingot_device_open(const char* id, const ingot_device_options* options, ingot_device** device);
/* Lives as long as the device. */
INGOT_API const ingot_device_info* ingot_device_describe(const ingot_device* device);
INGOT_API void ingot_device_release(ingot_device* device);

/* ---- Buffers ---- */

/* The application's own memory, which a device reads and writes without a copy. Any number of threads may use one. */
typedef struct ingot_buffer ingot_buffer;

typedef enum ingot_memory_kind {
  INGOT_MEMORY_HOST = 1,        /* a GPU pins it, and its driver may refuse pages that are mapped from a file */
  INGOT_MEMORY_GPU_POINTER = 2, /* of CUDA or HIP, in the device's primary context; pinned host memory too */
  INGOT_MEMORY_VULKAN_FD = 3,   /* an opaque one, of a whole allocation that isn't dedicated, from the same driver */
  INGOT_MEMORY_DMA_BUF = 4
} ingot_memory_kind;

typedef struct ingot_memory {
  size_t size;
  ingot_memory_kind kind;
  int read_only;               /* then it can't take an output */
  void* pointer;               /* for the first two kinds */
  int fd;                      /* for the others. It is duplicated */
  uint32_t vulkan_memory_type; /* for INGOT_MEMORY_VULKAN_FD: the index that it was allocated with */
  size_t bytes;
} ingot_memory;

/* Whether buffers of this kind can be made. The device of a sharded model takes none. */
INGOT_API int ingot_device_takes(const ingot_device* device, ingot_memory_kind kind);

/* The memory must stay until the buffer is released, and no executor is bound to it. Importing is slow: do it once for
 * each of a camera's buffers, not for each frame. On CUDA and ROCm, two of host memory can't share a block of
 * INGOT_ALIGNMENT: import a ring of frames as one. The application orders its own work on the memory before a run. */
INGOT_API ingot_status* ingot_buffer_import(ingot_device* device, const ingot_memory* memory, ingot_buffer** buffer);
INGOT_API void ingot_buffer_release(ingot_buffer* buffer);

/* ---- Tensors ---- */

typedef enum ingot_type {
  INGOT_F32 = 1,
  INGOT_F16 = 2,
  INGOT_BF16 = 3,
  INGOT_I8 = 4,
  INGOT_U8 = 5,
  INGOT_I32 = 6,
  INGOT_I64 = 7,
  INGOT_BOOL = 8 /* one byte, 0 or 1 */
} ingot_type;

/* Dense and row-major. `data` is in host memory. One that the library gives may be copied, changed and given back: its
 * `size` will always be this version's. */
typedef struct ingot_tensor {
  size_t size;
  const char* name;
  ingot_type type;
  int32_t rank;
  int64_t shape[INGOT_MAX_RANK];
  const void* data;
} ingot_tensor;

/* ---- Models ---- */

typedef struct ingot_model ingot_model;

#define INGOT_DONT_VERIFY (-1)

typedef struct ingot_model_options {
  size_t size;
  int verify_weights; /* opening reads all weights to check them, unless this is INGOT_DONT_VERIFY */
  int copy_weights;   /* read it all into memory of the model's own. The file, or the bytes, may then change or go */
  ingot_log log;      /* for this call */
} ingot_model_options;

/* Verifies the file, and maps it. Replace a file that is in use by renaming another over it: once its bytes change,
 * runs fail. While a file is mapped, Ingot handles the SIGBUS of one that is cut short, and passes any other on. */
INGOT_API ingot_status* ingot_model_open(const char* path, const ingot_model_options* options, ingot_model** model);
/* Maps `bytes` of a regular file from `offset`, or with 0 all that follows. The descriptor may then be closed. A model
 * that doesn't begin on a multiple of INGOT_ALIGNMENT is copied. */
INGOT_API ingot_status* ingot_model_open_fd(int fd, uint64_t offset, uint64_t bytes, const ingot_model_options* options,
                                            ingot_model** model);
/* Uses the bytes in place, so they must outlive the model and its executors. They are copied if they don't begin on a
 * multiple of INGOT_ALIGNMENT. */
INGOT_API ingot_status* ingot_model_open_memory(const void* data, size_t bytes, const ingot_model_options* options,
                                                ingot_model** model);
/* Another handle to the same model, to be released in its turn. */
INGOT_API ingot_model* ingot_model_retain(ingot_model* model);
INGOT_API void ingot_model_release(ingot_model* model);

/* How many ranks the model is sharded over; 1 if it isn't. */
INGOT_API int32_t ingot_model_ranks(const ingot_model* model);

/* A model has one program or several, such as an encoder and a decoder, which share its weights and an executor's
 * state. Returns a program's name, or NULL past the last. The name lives as long as the model. */
INGOT_API const char* ingot_model_program(const ingot_model* model, size_t program);

/* An input or an output of the first program, or NULL past the last. A size that varies is -1, and `data` is NULL. It
 * lives as long as the model. */
INGOT_API const ingot_tensor* ingot_model_input(const ingot_model* model, size_t index);
INGOT_API const ingot_tensor* ingot_model_output(const ingot_model* model, size_t index);
/* These do the same for any program. */
INGOT_API const ingot_tensor* ingot_model_program_input(const ingot_model* model, size_t program, size_t index);
INGOT_API const ingot_tensor* ingot_model_program_output(const ingot_model* model, size_t program, size_t index);

/* The sizes that vary are named. Gives the range of one, in the first program that has it; `min` and `max` may be NULL.
 */
INGOT_API ingot_status* ingot_model_dimension(const ingot_model* model, const char* name, int64_t* min, int64_t* max);

/* The dimension on an axis of the first program's input, or NULL if that size is fixed or absent. The name lives as
 * long as the model. */
INGOT_API const char* ingot_model_input_dimension(const ingot_model* model, size_t input, int32_t axis);

/* The keys of the model's metadata, or NULL past the last. They live as long as the model. */
INGOT_API const char* ingot_model_metadata_key(const ingot_model* model, size_t index);
/* The bytes stored under `key`, or NULL. They are 8-byte aligned, and live as long as the model. */
INGOT_API const void* ingot_model_metadata(const ingot_model* model, const char* key, size_t* bytes);

/* ---- Executors ---- */

/* The buffers and the state (such as a KV cache) for running one model on one device. Executors of one model on one
 * device share its weights. */
typedef struct ingot_executor ingot_executor;

typedef struct ingot_bound {
  const char* dimension;
  int64_t max;
} ingot_bound;

typedef struct ingot_executor_options {
  size_t size;
  /* Upper bounds for named dimensions, within the file's ranges; the file has a default for each. All memory is
   * planned from them, and taken at creation. Given any bound, an executor keeps to all of them. Given none, it grows
   * at a run whose inputs are larger, except in the dimensions that size its state. */
  const ingot_bound* bounds;
  size_t bound_count;
  /* While an executor runs, those of a lower priority on its device submit nothing. Any number; the default is 0. */
  int32_t priority;
  /* The budget for one submission to a GPU, and so for how long more urgent work waits. It is met as far as the steps
   * can be cut: by an estimate at first, and then by what runs took. Each correction records the work again. The
   * default, and the most, is an estimated 100. The CPU needs none, since it gives way between any two of its tasks. */
  int32_t submission_ms;
  int time_steps; /* fills ingot_step's `ns`. Each step then runs and is waited for on its own, which slows a GPU */
  /* For CUDA or ROCm: a CUstream, cudaStream_t or hipStream_t of the device's primary context, which outlives the
   * executor. Runs go there, after what is already in it. NULL is not the default stream: it gives the executor a
   * non-blocking one of its own. */
  void* stream;
} ingot_executor_options;

/* In bytes, of the ranks in this process together. An executor needs the sum of the first three. */
typedef struct ingot_footprint {
  size_t size;
  uint64_t weight_bytes; /* which other executors of the model on the device share */
  uint64_t state_bytes;
  uint64_t working_bytes;
  /* About what the (first) device has free now; 0 if that can't be told. For the CPU, and a GPU that shares its memory,
   * that includes the file cache. */
  uint64_t available_bytes;
} ingot_footprint;

/* What ingot_executor_create would take, with nothing allocated on the device. Set `footprint->size` first. */
INGOT_API ingot_status* ingot_executor_measure(ingot_model* model, ingot_device* device,
                                               const ingot_executor_options* options, ingot_footprint* footprint);

INGOT_API ingot_status* ingot_executor_create(ingot_model* model, ingot_device* device,
                                              const ingot_executor_options* options, ingot_executor** executor);
/* Another handle to the same executor, to be released in its turn. */
INGOT_API ingot_executor* ingot_executor_retain(ingot_executor* executor);
INGOT_API void ingot_executor_release(ingot_executor* executor);

/* Borrowed, for as long as the executor lives. */
INGOT_API ingot_model* ingot_executor_model(const ingot_executor* executor);
/* The upper bound that the executor's memory is now planned for. */
INGOT_API ingot_status* ingot_executor_bound(const ingot_executor* executor, const char* dimension, int64_t* max);

/* Makes the calls for inputs, outputs, dimensions, steps, tuning and runs apply to the named program. They apply to the
 * first until then. Each program keeps its inputs, its outputs and its recorded work while another is selected, and
 * what one writes into the state, the others read there on the device. It allocates nothing. */
INGOT_API ingot_status* ingot_executor_select_program(ingot_executor* executor, const char* name);

/* Recurrent state has several copies of each slot: copy 0 is the one that runs update, and the others are snapshots.
 * This overwrites one copy of a slot with another, in all of the model's recurrent state, after the runs before it and
 * before those after it. The data stays on the device, and nothing is allocated. A KV cache is not copied, since it is
 * addressed by position, so for a model with no other state this does nothing. */
INGOT_API ingot_status* ingot_executor_copy_state(ingot_executor* executor, int32_t slot, int32_t from_copy,
                                                  int32_t to_copy);

/* Lets the parties that share an executor keep out of each other's part of its state. A claim fails while an earlier
 * one on that slot stands; it doesn't restrict a run. Sequences and generators claim their own slots. */
INGOT_API ingot_status* ingot_executor_claim_slot(ingot_executor* executor, int32_t slot);
INGOT_API void ingot_executor_vacate_slot(ingot_executor* executor, int32_t slot);

/* Copies the input that `tensor->name` names. It stays set for later runs. An i64 input may be given as i32. */
INGOT_API ingot_status* ingot_executor_set_input(ingot_executor* executor, const ingot_tensor* tensor);
/* In place of that, each later run reads the input from `offset` in a buffer of the executor's device; `tensor->data`
 * is not used. A tensor begins on a multiple of INGOT_ALIGNMENT: at that address, or at that offset in a descriptor.
 * Its bytes count as rounded up to 4. */
INGOT_API ingot_status* ingot_executor_bind_input(ingot_executor* executor, const ingot_tensor* tensor,
                                                  ingot_buffer* buffer, size_t offset);
/* Likewise, each later run writes an output there, and fails if it overlaps another or hasn't room, which for a size
 * that the run counts is the most that it could be. NULL gives the output back to the executor. Either forgets the
 * outputs of the last run. */
INGOT_API ingot_status* ingot_executor_bind_output(ingot_executor* executor, const char* name, ingot_buffer* buffer,
                                                   size_t offset);
/* Sets a dimension that no input's shape decides. Until then it stands at its bound. One that sizes the state is fixed
 * at its bound. */
INGOT_API ingot_status* ingot_executor_set_dimension(ingot_executor* executor, const char* name, int64_t value);

/* On CUDA or ROCm, later runs begin after the work that a CUevent, cudaEvent_t or hipEvent_t has recorded so far. It
 * doesn't wait, and doesn't delay ingot_executor_set_input, which copies at once. */
INGOT_API ingot_status* ingot_executor_order_after(ingot_executor* executor, void* event);

/* Runs the model and waits for it. Work is recorded for the last 8 sets of sizes and buffers; a run at one of those
 * allocates nothing. On CUDA and ROCm, the driver builds a graph of the work at its second run. A size that the run
 * itself counts, such as the boxes that a detector keeps, is one of the set. */
INGOT_API ingot_status* ingot_executor_run(ingot_executor* executor);
/* Begins a run on a thread of the executor's, and returns. Until ingot_executor_wait has returned, the executor takes
 * only that, a cancel, or a release. Releasing its last handle cancels and waits. `done` may be NULL. It is called on
 * that thread when the run has ended, to wake the application; it must not call Ingot. */
INGOT_API ingot_status* ingot_executor_start(ingot_executor* executor, void (*done)(void* user), void* user);
/* Waits for the run that was started, and gives its status. */
INGOT_API ingot_status* ingot_executor_wait(ingot_executor* executor);
/* Times the variants of the kernels at the sizes of the last run, which must have succeeded. It may take seconds, and
 * leaves the outputs and the state as they are. The fastest variants serve this executor, later ones on the device, and
 * later processes that open it with the same options, cache_directory included. They serve this process even if they
 * can't be written there, which is an error. `timed` may be NULL. It gets the kinds of step that were timed: those that
 * have variants, and haven't been timed at about these sizes since the device was opened. */
INGOT_API ingot_status* ingot_executor_tune(ingot_executor* executor, size_t* timed);
/* Makes the run or the tuning in progress return INGOT_CANCELLED soon; with none in progress, it does nothing. Any
 * thread, or a signal handler, may call it. State that the run would have written is unspecified. */
INGOT_API void ingot_executor_cancel(ingot_executor* executor);

/* What the last run repaired in the indices or offsets of embedding tables whose `bounds` is "warn", or NULL. It lives
 * until the next run or the release. */
INGOT_API const char* ingot_executor_warning(const ingot_executor* executor);

/* An output of the last run, which must have succeeded. It lives until the next run or the release. `data` is NULL if
 * it is bound to a buffer that isn't host memory. */
INGOT_API ingot_status* ingot_executor_output(ingot_executor* executor, const char* name, const ingot_tensor** tensor);

typedef struct ingot_executor_stats {
  size_t size;           /* set by the library */
  uint64_t memory_bytes; /* state and working memory, without the weights */
  uint64_t dispatches;   /* in the last run */
  uint64_t submissions;  /* in the last run */
  uint64_t device_ns;    /* the last run by the GPU's own clock, on CUDA and ROCm; else 0 */
  uint64_t sent_bytes;   /* what one rank of a sharded model sends in the last run, if collectives go round a ring */
  const char* transport; /* between ranks: "NCCL", "RCCL" or "host"; "" if there is one rank */
  uint64_t frame_ns;     /* what the last ingot_executor_set_frame took */
} ingot_executor_stats;

/* Lives as long as the executor, and is updated by each run. */
INGOT_API const ingot_executor_stats* ingot_executor_get_stats(const ingot_executor* executor);

typedef struct ingot_step {
  size_t size; /* set by the library */
  const char* name;
  const char* family; /* "matmul", "conv", "fused", ... */
  uint64_t ns;        /* in the last run, with `time_steps`; else 0 */
} ingot_step;

/* A step of the schedule, in running order, or NULL past the last. It lives as long as the executor, and is
 * updated by each run. */
INGOT_API const ingot_step* ingot_executor_get_step(const ingot_executor* executor, size_t index);

/* ---- The highest logits ---- */

#define INGOT_MAX_TOP_K 64

/* What is done to one row of logits before its highest are found. An id may be listed twice, with the effect of once.
 * An id that is outside the row is ignored. */
typedef struct ingot_penalties {
  size_t size;
  float penalty; /* a penalized logit is multiplied by it if negative, and otherwise divided; default: 1 */
  int32_t limit; /* ids from this one on are banned; default: none is */
  const int32_t* penalized;
  size_t penalized_count;
  const int32_t* banned; /* their logits become -FLT_MAX */
  size_t banned_count;
} ingot_penalties;

typedef struct ingot_candidate {
  float logit; /* with its penalty; NaN if that is not finite */
  int32_t id;
} ingot_candidate;

/* Runs a language model as ingot_executor_run does, and in the same submission finds the `k` highest logits of each
 * row. A GPU sends only those to the host; ingot_executor_output fetches the others if it is called. `rows` has an
 * entry for each row of logits in this run, which may be NULL for no penalties. There may be as many rows as the
 * executor's bound on "sequences".
 *
 * `candidates` is [row_count, k], and lives until the next run or the release. The highest comes first, NaN is above
 * every number, and of equal logits the lower id comes first. The same logits give the same candidates on any device.
 */
INGOT_API ingot_status* ingot_executor_run_top_k(ingot_executor* executor, int32_t k,
                                                 const ingot_penalties* const* rows, size_t row_count,
                                                 const ingot_candidate** candidates);

/* ---- Frames ---- */

/* Each has 8 bits a sample. An odd width or height is rounded up for the chroma. */
typedef enum ingot_pixel_format {
  INGOT_NV12 = 1, /* a plane of Y, and one of U and V in turn, for each 2x2 pixels */
  INGOT_NV21 = 2, /* the same with V first */
  INGOT_I420 = 3, /* planes of Y, U and V */
  INGOT_YUYV = 4, /* Y U Y V for each two pixels */
  INGOT_RGB = 5,
  INGOT_BGR = 6
} ingot_pixel_format;

typedef enum ingot_yuv_matrix { INGOT_BT601 = 1, INGOT_BT709 = 2, INGOT_BT2020 = 3 } ingot_yuv_matrix;

/* It begins `offset` bytes into either `data` or `buffer`, with no alignment. A GPU copies `data` first. */
typedef struct ingot_plane {
  const void* data;
  ingot_buffer* buffer;
  size_t offset;
  size_t bytes;  /* from there on. The last row needs no padding */
  size_t stride; /* from row to row; default: no padding */
} ingot_plane;

typedef struct ingot_rectangle {
  int32_t x, y, width, height;
} ingot_rectangle;

typedef struct ingot_frame {
  size_t size;
  const char* input; /* default: the only one that has a recipe */
  ingot_pixel_format format;
  int32_t width, height;       /* up to 16384 */
  ingot_yuv_matrix matrix;     /* YUV needs one: it has no default */
  int full_range;              /* YUV takes 0 to 255, and not 16 to 235 */
  const ingot_rectangle* crop; /* the part that is used, as if it were the frame; default: all */
  /* If only the first is given, and the others are all zeros, they follow it directly, with its stride; for I420, half
   * that. */
  ingot_plane planes[3];
  /* What makes the picture upright: a turn of 0, 90, 180 or 270 degrees clockwise, and then, with `flip`, an exchange
   * of left and right. The fields above describe the frame as it is in memory. */
  int32_t rotation;
  int flip;
} ingot_frame;

/* A point (x, y) of the input, in pixels from its top left corner, is (x * x_scale + x_offset, y * y_scale + y_offset)
 * in the frame as it is in memory. If the frame was turned by 90 or 270 degrees, exchange x and y first. A scale is
 * negative where the axis was reversed. */
typedef struct ingot_transform {
  double x_scale, y_scale, x_offset, y_offset;
} ingot_transform;

/* The sizes that a frame gives an input, as a batch of one; or NULL past the last that `ingot convert --preprocess`
 * gave a recipe. It lives as long as the model. */
INGOT_API const ingot_tensor* ingot_model_frame_input(const ingot_model* model, size_t index);

/* Makes an input from a frame by its recipe, in one pass on the device. The frame is free again when this returns. It
 * has the executor's priority, follows its stream, and may be cancelled. It allocates only at a new geometry or buffer;
 * the last 8 are kept. `to_frame` may be NULL. */
INGOT_API ingot_status* ingot_executor_set_frame(ingot_executor* executor, const ingot_frame* frame,
                                                 ingot_transform* to_frame);

#ifdef __cplusplus
}
#endif

#endif /* INGOT_INGOT_H */
