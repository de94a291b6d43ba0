// The table of GPU kernels. It is the whole interface between the planners in kernels/dispatch and the kernels in
// kernels/portable, kernels/gpu and shaders. The host, CUDA, HIP and GLSL all include this file for its constants and
// parameter blocks, and kernel_table.cmake generates everything else from its INGOT_KERNEL rows.
//
// A row gives a kernel's name, the type of its parameter block, and these clauses:
//
//   READS(a, b)     the tensors that it only reads, and
//   WRITES(c)       those that it may also write. There are at most seven in all.
//   VARIANT(x, y)   its variant words. Vulkan compiles a pipeline for each combination of their values, and CUDA and
//                   ROCm pass them as arguments. `x[8]` is an array.
//   PORTABLE        says that one source, portable/NAME.inc, serves every GPU. Otherwise kernels/gpu has a function
//                   NAME, and shaders has NAME.comp.
//   SHADERS(plain, subgroups)
//                   its SPIR-V builds. Each is `plain`, or the features that it needs, joined by `_`: subgroups, dot,
//                   halves or matrices. The last build that the device can run is used.
//   THREADS(n)      the most threads in a CUDA or HIP workgroup, if that is not kGroupSize.
//   ENTRY(suffix, groups, x = 1)
//                   a CUDA and HIP entry point that is compiled for some values of variant words, which become its
//                   template arguments. An NVIDIA multiprocessor must hold `groups` workgroups of it, which limits its
//                   registers; 0 leaves that to the compiler, and gpu/kernels.cu names those that vary by GPU.
//                   A row with no ENTRY has one entry point for all values.
//                   An ENTRY that contains the word ENCODING stands for one entry point for each weight encoding.
//
// A parameter block holds only 32-bit numbers and uvec4, with each uvec4 and struct on a multiple of 16 bytes, so that
// C++ and a uniform buffer lay it out alike. A binding covers a range of a tensor, and an `_offset` parameter says where
// the dispatch's part begins in that range. Addresses are 32-bit and wrap.

#define INGOT_KERNEL(name, parameters, clauses)

const uint kGroupSize = 128u;  // Every device allows workgroups of this size.

// These are the values of ElementType.
const uint kF32 = 1u, kF16 = 2u, kBf16 = 3u, kI8 = 4u, kU8 = 5u, kI32 = 6u, kBool = 8u;
// A matmul's weight type is one of those, or it names the encoding of codes in groups, as groups_of_i4 does.
const uint kGroupedCodes = 16u;
#define INGOT_ENCODING(name, number, first_bits, second_bits, shortest_group) \
  const uint groups_of_##name = kGroupedCodes + uint(number);
#include "model_format/encodings/table.inc"
#undef INGOT_ENCODING

// A shader has these two bindings after those of its row.
const uint kErrorBinding = 7u, kParameterBinding = 8u;

// A shader's uniform buffer holds this, and then the parameter block.
struct Launch {
  uint groups;  // A grid that is folded onto two axes may have more workgroups than this.
  uint step;    // The error word names the step that failed.
  uint unused0, unused1;
};

INGOT_FUNCTION uint field_of(uint word, uint first, uint bits) { return (word >> first) & ((1u << bits) - 1u); }

// ---- The probe shows that a CUDA or ROCm device runs our code. It writes its wave size to the error word.

struct ProbeParameters {
  uint unused0;
};

INGOT_KERNEL(probe, ProbeParameters, SHADERS())

// ---- Fused programs

// These say where each field begins in a word of `phases`, of `views` and of `code`.
const uint kPhaseBegin = 0u, kPhaseEnd = 8u, kPhasePerElement = 16u;
const uint kViewGuards = 0u, kViewType = 8u, kViewBinding = 12u, kViewPacked = 15u, kViewPartial = 16u;
const uint kCodeOp = 0u, kCodeResult = 8u, kCodeA = 13u, kCodeB = 18u, kCodeC = 23u, kCodeOperand = 28u;

struct FusedView {
  uint offset, index_stride, index_limit, panel_words;
  // A partial view binds only these rows of a gathered table. Another dispatch does the rows with any other index.
  uint index_first, index_count;
  uint unused0, unused1;
  uvec4 strides[2], begin[2], end[2];
};

struct FusedParameters {
  uint rows, row_length, unused0, unused1;
  uvec4 extents[2];
  uvec4 constants[4];
  FusedView views[16];
};

// `row_threads` is the number of threads that share a row: 1, or kGroupSize for the whole workgroup.
INGOT_KERNEL(fused, FusedParameters,
             WRITES(tensors[7])
             VARIANT(row_threads, outer_rank, rank, phase_count, phases[8], views[16], code[96])
             SHADERS(plain, subgroups))

// ---- What matrix products and convolutions share

// An epilogue's instructions are the variant words `epilogue_code`, encoded as in a fused program. If there are none,
// the result is min(max(product + residual, low), high). gpu/launch.inc explains `epilogue_formula`.
// In a gated matmul, that product is silu(first) * second.
struct EpilogueParameters {
  float low, high;
  float least, most, scale;  // These are for kRoundsProduct, as kernels/epilogue.hpp explains.
  uint residual_shift;       // An element of the residual lies this much further into its binding than the output's.
  uint table_stride;         // The rows of a coding table, which is bound as the bias, are this many words apart.
  uint unused0;
  uvec4 constants[4];
};

// These flags make up the variant word `epilogue_coding`. With kWholeWords, four adjacent channels from a multiple of
// four are always one word of codes. The offset of an output or a residual counts its elements.
const uint kGivesCodes = 1u, kResidualIsCodes = 2u, kRoundsProduct = 4u, kWholeWords = 8u;
const uint kGivesHalves = 16u, kResidualIsHalves = 32u;  // Only CUDA and ROCm are given these, or kTakesHalves.
// These are the values of CodingRow.
const uint kTableFactors = 1u, kTableZeroPoints = 2u, kTableResidualScales = 3u, kTableResidualZeroPoints = 4u;

const uint kOutside = ~0u;  // This stands for a pixel in the padding.

// Each field has three spatial axes.
struct WindowGeometry {
  uvec4 extents, points, taps, strides, dilations, before, after;
};

// ---- Matrix products with packed weights

const uint kHasNorm = 1u, kHasBias = 2u, kHasGate = 4u, kHasResidual = 8u;
const uint kOnlyFactors = 16u, kTakesCodes = 32u, kHasZeroPoints = 64u, kTakesHalves = 128u;
const uint kMatvecRows = 4u;                                    // The mat-vec kernel takes at most this many rows.
const uint kTileThreadRows = 16u, kTilePanels = 4u;             // These shape a workgroup of the matmul shader.
const uint kMatMulThreads = 256u, kTileSide = 128u;             // These shape a tile on matrix units, and on CUDA and ROCm.
// The matmul shader multiplies in these ways. The last rounds floats to f16.
const uint kInIntegers = 0u, kInHalves = 1u, kInMatrices = 2u, kInRoundedMatrices = 3u;

// A prepared row is f32 values; or int8 codes, and then a scale for each run of 16.
struct MatMulParameters {
  uint flags, rows, depth, words, prepared_words;
  uint panels, columns, output_stride;
  uint input_offset, channel_offset, output_offset;
  float norm_epsilon;
  // A line of scales is for 2^block_log depths, which for weights in groups is a group. It is 0 if there are no lines.
  uint block_log;
  uint scales_offset, scale_words;  // The scales of a panel's groups take `scale_words`.
  uint padded_depth, parts;         // Each row is prepared as `parts` rows.
  // The rest, but for the epilogue, is for rows that are patches. `outside_codes` is a word of the padding's code.
  uint channels, first_point, outside_codes;
  uvec4 tap_reciprocals;  // For each axis, this is 2^31 over the depths that one of its taps takes, rounded up.
  WindowGeometry geometry;
  EpilogueParameters epilogue;
};

const uint kDenseRows = 0u, kPatchRows = 1u;  // These are the row loaders. Only CUDA and ROCm are given the second.

// Loads each row, applies the norm, and stores the row as `operand`, the type that the tiles will multiply.
INGOT_KERNEL(prepare_rows, MatMulParameters,
             READS(input, norm) WRITES(prepared)
             VARIANT(activation_block, operand, loader)
             SHADERS(plain, subgroups) THREADS(kMatMulThreads)
             ENTRY(f32, 0, operand = kF32, loader = kDenseRows)
             ENTRY(f16, 0, operand = kF16, loader = kDenseRows)
             ENTRY(f16_patches, 0, operand = kF16, loader = kPatchRows)
             ENTRY(i8, 0, operand = kI8, loader = kDenseRows))

// Multiplies up to `rows` input rows, which it prepares itself. `activations` is kI8 if the rows are quantized, and
// otherwise kF32. A workgroup takes `panels` panels of the weights.
INGOT_KERNEL(matvec, MatMulParameters,
             READS(input, norm, weights, scales, bias, residual) WRITES(output)
             VARIANT(weight_type, activation_block, activations, rows, panels,
                     epilogue_coding, epilogue_length, epilogue_formula, epilogue_code[32])
             SHADERS(plain, subgroups, dot, subgroups_dot) THREADS(kMatMulThreads)
             ENTRY(f32_1, 3, weight_type = kF32, activations = kF32, rows = 1)
             ENTRY(f32_4, 2, weight_type = kF32, activations = kF32, rows = 4)
             ENTRY(f16_1, 3, weight_type = kF16, activations = kF32, rows = 1)
             ENTRY(f16_4, 2, weight_type = kF16, activations = kF32, rows = 4)
             ENTRY(bf16_1, 3, weight_type = kBf16, activations = kF32, rows = 1)
             ENTRY(bf16_4, 2, weight_type = kBf16, activations = kF32, rows = 4)
             ENTRY(i8_1, 3, weight_type = kI8, activations = kF32, rows = 1)
             ENTRY(i8_4, 2, weight_type = kI8, activations = kF32, rows = 4)
             ENTRY(codes_1, 3, weight_type = kI8, activations = kI8, rows = 1)
             ENTRY(codes_4, 2, weight_type = kI8, activations = kI8, rows = 4)
             ENTRY(ENCODING_groups_1, 3, weight_type = groups_of_ENCODING, activations = kF32, rows = 1)
             ENTRY(ENCODING_groups_4, 2, weight_type = groups_of_ENCODING, activations = kF32, rows = 4)
             ENTRY(ENCODING_groups_codes_1, 3, weight_type = groups_of_ENCODING, activations = kI8, rows = 1)
             ENTRY(ENCODING_groups_codes_4, 2, weight_type = groups_of_ENCODING, activations = kI8, rows = 4))

// Multiplies prepared rows in tiles. On CUDA and ROCm the depth may be cut into `splits` parts, whose sums go to
// `partial_sums` as f32 [split][row][channel]. In a shader, a thread keeps `thread_rows` rows and scales its sums every
// `step_words` words.
INGOT_KERNEL(matmul, MatMulParameters,
             READS(prepared, weights, scales, bias, residual) WRITES(output, partial_sums)
             VARIANT(weight_type, activation_block, activations, splits, step_words, thread_rows, arithmetic,
                     epilogue_coding, epilogue_length, epilogue_formula, epilogue_code[32])
             SHADERS(plain, dot, halves, matrices) THREADS(kMatMulThreads)
             ENTRY(f32, 1, weight_type = kF32, activations = kF32)
             ENTRY(f16, 1, weight_type = kF16, activations = kF32)
             ENTRY(bf16, 1, weight_type = kBf16, activations = kF32)
             ENTRY(i8, 1, weight_type = kI8, activations = kF32)
             ENTRY(codes, 1, weight_type = kI8, activations = kI8)
             ENTRY(ENCODING_groups, 1, weight_type = groups_of_ENCODING, activations = kF32)
             ENTRY(ENCODING_groups_codes, 1, weight_type = groups_of_ENCODING, activations = kI8))

// Multiplies up to kThinRows prepared rows of codes, and reads each weight once. Only NVIDIA's GPUs have it, from Ampere on.
INGOT_KERNEL(thin_matmul, MatMulParameters,
             READS(prepared, weights, scales, bias, residual) WRITES(output)
             VARIANT(weight_type, epilogue_coding, epilogue_length, epilogue_formula, epilogue_code[32])
             SHADERS() THREADS(kMatMulThreads)
             ENTRY(codes, 2, weight_type = kI8)
             ENTRY(ENCODING_groups_codes, kThinGroups, weight_type = groups_of_ENCODING))

// Multiplies patches or rows that need no preparing, in tiles of `side`. `operand` is kI8 for an input of codes, and kF16
// for one of floats. The shader multiplies a float as `parts` values of f16, and is told if the channels are `ragged`,
// which means that they don't fill 16 bytes at a time.
INGOT_KERNEL(implicit_gemm, MatMulParameters,
             READS(input, weights, scales, bias, residual) WRITES(output)
             VARIANT(operand, side, weight_type, parts, ragged,
                     epilogue_coding, epilogue_length, epilogue_formula, epilogue_code[32])
             SHADERS(matrices) THREADS(kMatMulThreads)
             ENTRY(codes_128, kCodeTileGroups, operand = kI8, side = kTileSide)
             ENTRY(codes_64, 1, operand = kI8, side = kSmallTileSide)
             ENTRY(f16_128, 1, operand = kF16, side = kTileSide)
             ENTRY(f16_64, 1, operand = kF16, side = kSmallTileSide))

// Adds up the partial sums of a split matmul, and applies its epilogue.
INGOT_KERNEL(join_products, MatMulParameters,
             READS(partial_sums, scales, bias, residual) WRITES(output)
             VARIANT(weight_type, splits, epilogue_coding, epilogue_length, epilogue_formula, epilogue_code[32])
             SHADERS() THREADS(kMatMulThreads))

// ---- Attention

// These flags join kHasNorm, which here means the norm of the queries.
const uint kHasRotary = 2u, kHasCenter = 4u, kIsSplit = 8u, kHasLimits = 16u, kHasKeyNorm = 32u;
const uint kStoresKeys = 64u, kStoresValues = 128u, kHasMask = 256u, kHasKept = 512u, kNanAsZero = 1024u;
const uint kWritesCodes = 2048u;
const uint kQueriesInGroup = 4u;  // A workgroup of a shader takes this many queries,
const uint kAttentionTile = 64u;  // and one of tiled attention this many.

// The keys and values of one KV head in one slot are a head cache, as HeadCacheLayout describes it. A dispatch binds
// `head_count` of them, from number `first_head` on, and leaves the others to another dispatch. The queries, keys and
// values in `rows` all have the same strides.
struct AttentionParameters {
  uint flags, tokens, heads, kv_heads, width;
  uint quads;  // The padded width is four times this.
  uint slot_count, span, window, splits;
  uint first_head, head_count, cache_offset, head_words;
  uint values_offset, key_scales_offset, value_scales_offset, token_offset;
  uint query_offset, key_offset, value_offset, token_stride, head_stride, output_offset;
  float scale, soft_cap, norm_epsilon;
  uint query_norm_offset, key_norm_offset, center_offset;
  uint batch_stride, mask_offset, kept_offset, unused0, unused1, unused2;  // The rest is for tensors as the source.
  uvec4 mask_strides, kept_strides, key_strides, value_strides;
};

INGOT_KERNEL(append, AttentionParameters,
             READS(rows, slots, positions, rotary, norm, center) WRITES(cache)
             VARIANT(cache_type)
             SHADERS(plain, subgroups))

// A team of threads takes `queries` queries. With `appends`, the kernel first stores the keys and values that it will
// read, and finds the key's norm and centre in `norm` too. If the positions are split, `output` takes partial results:
// for each query and split, a top score, a sum of weights, and a sum of weighted values.
INGOT_KERNEL(attend, AttentionParameters,
             READS(rows, slots, positions, rotary, norm) WRITES(cache, output)
             VARIANT(cache_type, queries, appends)
             SHADERS(plain, subgroups)
             ENTRY(f32_4, 3, cache_type = kF32, queries = kDecodeQueries)
             ENTRY(f32_8, 2, cache_type = kF32, queries = kPrefillQueries)
             ENTRY(f16_4, 4, cache_type = kF16, queries = kDecodeQueries)
             ENTRY(f16_8, 2, cache_type = kF16, queries = kPrefillQueries)
             ENTRY(i8_4, 4, cache_type = kI8, queries = kDecodeQueries)
             ENTRY(i8_8, 2, cache_type = kI8, queries = kPrefillQueries))

// These two take many queries on cooperative matrices, or on CUDA from Ampere on. Heads are padded to `width`. Operands
// that f16 doesn't hold are multiplied as `parts` parts: 2 keeps f32's precision, and 1 rounds them.
INGOT_KERNEL(attend_tiles, AttentionParameters,
             READS(rows, slots, positions, rotary, norm, cache) WRITES(output)
             VARIANT(cache_type, width, parts)
             SHADERS(matrices)
             ENTRY(f16_64, 2, cache_type = kF16, width = 64, parts = 2)
             ENTRY(f16_128, 2, cache_type = kF16, width = 128, parts = 2)
             ENTRY(i8_64, 2, cache_type = kI8, width = 64, parts = 2)
             ENTRY(i8_128, 2, cache_type = kI8, width = 128, parts = 2)
             ENTRY(f16_64_rounded, kNarrowHeadGroups, cache_type = kF16, width = 64, parts = 1)
             ENTRY(f16_128_rounded, 2, cache_type = kF16, width = 128, parts = 1)
             ENTRY(i8_64_rounded, kNarrowHeadGroups, cache_type = kI8, width = 64, parts = 1)
             ENTRY(i8_128_rounded, 2, cache_type = kI8, width = 128, parts = 1))

INGOT_KERNEL(attend_tensor_tiles, AttentionParameters,
             READS(rows, keys, values, mask, kept, coding) WRITES(output)
             VARIANT(width, parts)
             SHADERS(matrices)
             ENTRY(64, 2, width = 64, parts = 2)
             ENTRY(128, 1, width = 128, parts = 2)
             ENTRY(64_rounded, 2, width = 64, parts = 1)
             ENTRY(128_rounded, 2, width = 128, parts = 1))

// The heads count through the batch. `positions` is `real_positions` padded to 16.
struct PackParameters {
  uvec4 key_strides, value_strides;
  uint heads, first_head, head_count, positions, real_positions, width, padded_width, head_words, values_offset;
  uint key_offset, value_offset, cache_offset;
};

INGOT_KERNEL(pack_heads, PackParameters, READS(keys, values) WRITES(cache) PORTABLE SHADERS(plain))

// This is the same online softmax as attend, over what pack_heads wrote, with a mask in the place of causality.
INGOT_KERNEL(attend_tensors, AttentionParameters,
             READS(rows, mask, kept, cache) WRITES(output)
             VARIANT(cache_type)
             SHADERS(plain, subgroups)
             ENTRY(f32, 2, cache_type = kF32))

struct JoinParameters {
  uint flags, queries, width, splits, partials_offset, output_offset;
  uint first_element, channels;  // The offset of the output counts its elements from 0. A coding table has `channels`.
};

INGOT_KERNEL(join_splits, JoinParameters, READS(partials, coding) WRITES(output) PORTABLE SHADERS(plain))

// ---- Recurrent state

const uint kMostCausalTaps = 8u, kLastRecurrentPosition = 0xffffffu;

// The dispatch binds the state of `bound_slots` slots, from `first_slot` on. The input and the output share an offset,
// and so do the slots and the positions.
struct CausalConvParameters {
  uint tokens, channels, slot_count, slot_stride, first_slot, bound_slots;
  uint row_offset, token_offset, state_offset;
};

INGOT_KERNEL(causal_conv, CausalConvParameters,
             READS(input, weights, slots, positions) WRITES(state, output)
             VARIANT(taps)
             PORTABLE SHADERS(plain)
             ENTRY(1, 0, taps = 1)
             ENTRY(2, 0, taps = 2)
             ENTRY(3, 0, taps = 3)
             ENTRY(4, 0, taps = 4)
             ENTRY(5, 0, taps = 5)
             ENTRY(6, 0, taps = 6)
             ENTRY(7, 0, taps = 7)
             ENTRY(8, 0, taps = 8))

// ---- Convolution and pooling

// This flag joins kHasBias and kHasResidual. It says that the input may be read 16 bytes at a time.
const uint kIsAligned = 16u;

// A tile of a product is 64 by 64, 128 by 32, or 32 by 32.
#define INGOT_PRODUCT_COLUMNS(rows) ((rows) == 64u ? 64u : 32u)
const uint kProductDepth = 16u;       // A tile takes this many depths at once,
const uint kProductQuads = 640u;      // in this much shared memory.
const uint kColumnsAreAligned = 64u;  // This flag says that a strided right operand may be read 4 columns at a time.
const uint kRightIsCodes = 256u;      // This one says that a strided right operand is i8, as the left one then is.

struct ProductParameters {
  uint flags, channels, depth, words;
  uint columns, panels;                                    // These are the sizes of one batch.
  float right_zero, scale;                                 // These are 0 and 1, except with kRightIsCodes.
  uvec4 first, count;                                      // These give the part of i, j, the rows and the columns.
  uvec4 left_strides, right_strides, output_strides;       // The residual has the strides of the output.
  uint left_offset, right_offset, output_offset;  // The right offset is in words, or in codes.
  // With kTakesCodes, the left operand has this as padding. With kRightIsCodes, it is the left's zero point.
  float outside_code;
  WindowGeometry geometry;
  EpilogueParameters epilogue;
};

// `weight_type` is the type of the right operand's panels, or 0 if it is strided.
INGOT_KERNEL(product, ProductParameters,
             READS(left, right, scales, bias, residual) WRITES(output)
             VARIANT(tile_rows, weight_type, epilogue_coding, epilogue_length, epilogue_formula, epilogue_code[32])
             PORTABLE SHADERS(plain)
             ENTRY(32, 0, tile_rows = 32)
             ENTRY(64, 0, tile_rows = 64)
             ENTRY(128, 3, tile_rows = 128))

struct WindowParameters {
  uint flags, channels, first_point, point_count;
  uint input_offset, output_offset;
  float zero_code;  // With kTakesCodes, this is subtracted from each code.
  uint unused0;
  WindowGeometry geometry;
  EpilogueParameters epilogue;
};

// `pooling` is a value of Pooling, or 0 for a depthwise convolution.
INGOT_KERNEL(window, WindowParameters,
             READS(input, weights, bias, residual) WRITES(output)
             VARIANT(pooling, epilogue_coding, epilogue_length, epilogue_formula, epilogue_code[32])
             PORTABLE SHADERS(plain))

// The offsets are in bytes, and `pitch` is in words.
struct PatchParameters {
  uint channels, depth, pitch, outside_code;
  uint first_point, point_count, input_offset, output_offset;
  WindowGeometry geometry;
};

INGOT_KERNEL(gather_patches, PatchParameters, READS(image) WRITES(patches) PORTABLE SHADERS(plain))

// ---- Reads and writes at indices from a table

struct ResampleParameters {
  uint threads, extent, inner, points;  // The resampled axis has `extent` inputs and `points` outputs.
  uint taps, table_stride;
  uint input_offset, table_offset, output_offset;  // The indices and the weights share `table_offset`.
};

INGOT_KERNEL(resample, ResampleParameters, READS(input, indices, weights) WRITES(output) PORTABLE SHADERS(plain))

struct ScatterParameters {
  uint threads, extent, inner, points;  // One slice has `extent` rows, and gets `points` updates.
  uint taps, sharing, first;            // A thread applies `taps` updates, from number `first` on.
  uint input_offset, indices_offset, updates_offset, output_offset;
};

// `update` is a value of Update, or 0 to copy the input. `integer_words` is 1 for i32, 2 for i64, and 0 for f32.
INGOT_KERNEL(scatter, ScatterParameters,
             READS(input, indices, updates) WRITES(output)
             VARIANT(update, integer_words)
             PORTABLE SHADERS(plain))

// ---- Camera frames

const uint kIsYuv = 1u, kIsChannelsLast = 2u, kIsTransposed = 4u, kReversesAcross = 8u, kReversesDown = 16u;

struct FrameParameters {
  uint first, end;                // The dispatch runs these threads of the whole output's.
  uint width, pixels;             // These are the sizes of the output.
  uint left, top;                 // The used part of the frame begins here.
  uint x_shift, y_shift;          // The output's first pixel shows this point.
  uvec4 across, down;             // Each axis has an extent, a scaled extent, a unit and a number of taps.
  uvec4 offsets, strides, steps;  // Each channel's are in bytes. The fourth words hold the chroma shifts and the padding.
  uvec4 of_u, of_v, scale, bias;  // Each colour's are floats. The fourth words of the first two hold black and luma.
};

// `filter_kind` holds the flags of portable/taps.inc, and `frame_flags` those above.
INGOT_KERNEL(read_frame, FrameParameters,
             READS(first_channel, second_channel, third_channel) WRITES(output)
             VARIANT(output_type, filter_kind, frame_flags)
             PORTABLE SHADERS(plain))

// ---- Top-k, scans and non-maximum suppression

struct MergeParameters {
  uint threads, extent, run, fan_in;  // A merged run is made of `fan_in` runs of `run` values.
  uint k, slots, pitch;               // A row has `slots` threads, and rows of the result are `pitch` apart.
  uint integer_words;                 // This is 1 for i32, 2 for i64, and 0 for f32.
  uint values_offset, places_offset, merged_offset;
};

INGOT_KERNEL(merge_runs, MergeParameters, READS(values, places) WRITES(merged) PORTABLE SHADERS(plain))

const uint kScanRun = 64u;  // A thread scans this many values.

struct ScanParameters {
  uint threads, extent, slots, integer_words;  // These mean what they do in MergeParameters.
  uint values_offset, totals_offset, results_offset;
};

// With `totals_only`, the result is each run's total. Otherwise `totals` holds the running totals of the runs.
INGOT_KERNEL(scan_runs, ScanParameters,
             READS(values, totals) WRITES(results)
             VARIANT(multiplies, totals_only)
             PORTABLE SHADERS(plain))

struct SuppressParameters {
  uint classes, box_count, most, first_list;
  uint lists, first_round, end_round;
  uint boxes_offset, scores_offset, keys_offset, output_offset;
};

// `keys` holds the sort keys of the boxes that are still candidates.
INGOT_KERNEL(suppress, SuppressParameters,
             READS(boxes, scores, thresholds) WRITES(keys, output)
             PORTABLE SHADERS(plain, subgroups))

// ---- The candidates for the next token

const uint kThreadLogits = 16u;                   // A thread takes the logits that one word of marks covers.
const uint kPenalizedBit = 1u, kBannedBit = 2u;   // These are a token's marks, as in kernels/candidates.hpp.
const uint kLowestLogitBits = 0xff7fffffu;        // A banned token has this logit.
const uint kCandidateQuads = 1u + kGroupSize * kThreadLogits / 4u;  // The kernel takes this much shared memory.

struct CandidatesParameters {
  uint groups, lists;  // Each workgroup makes one list, and a row has `lists` of them.
  uint count;          // A row of `source` has this many logits or, when merging, lists.
  uint k, penalty_words;
  uint source_offset, penalties_offset, best_offset;
};

// A list is `k` pairs of a logit and an id. One that has fewer candidates ends with ids of kOutside.
INGOT_KERNEL(find_candidates, CandidatesParameters,
             READS(source, penalties) WRITES(best)
             VARIANT(merges)
             PORTABLE SHADERS(plain, subgroups))

// ---- Embedding bags

const uint kRowF32 = 1u, kRowF16 = 2u, kRowFp8 = 4u, kRowInt8 = 5u;  // These are values of RowType,
const uint kBoundsError = 1u, kBoundsWarn = 2u;                      // and these of Bounds.
const uint kRepaired = 1u;  // In the error word this reports a repaired index. The code of any failed step is larger.
const uint kMostBagFeatures = 32u, kRowsInFlight = 4u;

// These are the flags of a feature,
const uint kHasRemap = 1u, kHasWeights = 2u, kHasOffsets = 4u, kWideIndices = 8u, kWideOffsets = 16u, kIsMean = 32u;
const uint kCountsFromEnd = 64u;
// and these are the flags of a dispatch.
const uint kIsUnpooled = 1u, kIsFirstPass = 2u, kIsLastPass = 4u;

struct FeatureParameters {
  uint flags, first_group, bag_threads, column;
  uint type, bits, width, row_words;
  uint rows_offset, remap_offset, row_count, id_count;
  uint indices_offset, weights_offset, offsets_offset, index_count;
  uint first_bag, bag_count, offset_count, bag_length;  // The two counts cover all the features of the lookup.
};

// A pass adds only the indices whose position, value and table row each lie in the range that is given here.
struct BagParameters {
  uint flags, bounds, feature_count, batch;
  uint first_result, end_result, pitch, output_offset;  // A result is a row of the output.
  uint first_position, end_position, first_id, bound_ids;
  uint first_row, bound_rows, output_type, unused0;
  FeatureParameters features[kMostBagFeatures];
};

// `sums` is the step's output, or f32 scratch if finish_bags will convert it.
INGOT_KERNEL(sum_bags, BagParameters,
             READS(rows, remap, indices, offsets, weights) WRITES(sums)
             PORTABLE SHADERS(plain))

const uint kOffsetRun = 32u;  // A thread repairs this many offsets.

struct RepairParameters {
  uint bounds, wide, offset_count, bag_count, index_count;
};

// With `largest_only`, it writes the largest offset of each workgroup. Otherwise it reads those, and writes i32 offsets.
INGOT_KERNEL(repair_offsets, RepairParameters,
             READS(offsets) WRITES(largest, repaired)
             VARIANT(largest_only)
             PORTABLE SHADERS(plain))

struct FinishParameters {
  uint count, pitch, width, features;  // It packs `count` elements, or quantizes `count` rows of `features` slices.
  uint sums_offset, output_offset;
};

// `sums` has a word for each element of the output. `output_type` is the type to pack, or 0 to quantize slices in place.
INGOT_KERNEL(finish_bags, FinishParameters, WRITES(sums, output) VARIANT(output_type) PORTABLE SHADERS(plain))

#undef INGOT_KERNEL
