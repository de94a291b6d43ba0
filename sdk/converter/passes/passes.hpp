// The graph passes. They make a graph cheaper to run and keep its results, apart from rounding. compile() calls them,
// and has their order.
//
// Each pass keeps NaN and infinities where they were, and doesn't fold a value that has a second reader. Those that
// change rounding say so, and skip the values that thresholds.hpp finds.
#pragma once

#include "sdk/converter/graph/graph.hpp"

namespace ingot::converter {

// Replaces each i64 division with other arithmetic, because no kernel divides an i64. Every graph needs this pass.
Status expand_divisions(Graph& graph);

// `choice` is the gather of a decoder's `rows`, the tokens whose logits are wanted. This moves it towards the inputs,
// past every node that treats each token on its own and has no other reader. The last layer's MLP then runs only on
// those tokens.
Status drop_unwanted_rows(Graph& graph, ValueId choice, ValueId rows);

// Folds the RMS norm and the rotary embedding of each head into the cache write or cached attention that follows them.
// This pass must run first, because it recognizes them only in the form that the builder emits.
Status fold_head_transforms(Graph& graph);

// If the queries, keys and values of a cached attention are projections of one value, this makes them slices of their
// concatenation, which join_sibling_matmuls() then computes in one step.
Status concatenate_projections(Graph& graph);

// Does the same for an attention over tensors. The projections must have taken in their biases.
Status concatenate_attention_operands(Graph& graph);

// Folds each sum of looked-up rows into its embedding step. Then it merges the steps that have the same batch, output
// type and bounds mode, unless one depends on another.
Status batch_lookups(Graph& graph);

// Turns softmax(scale * queries * transpose(keys) + masks) * values into one step, wherever the scale and the masks
// were applied. A mask that replaces scores still replaces them, and so hides a NaN. The sums are in another order.
Status recognize_attention(Graph& graph);

// Rewrites norms, softmax and GELU into the forms for which the CPU has compiled kernels. A division becomes a
// multiplication, which rounds differently.
Status canonicalize_arithmetic(Graph& graph);

// Moves transposes towards the outputs. Those that surround each convolution meet and cancel, so that channels stay
// last from one to the next. A pooling that is left between two takes each channel as an image, and needs neither.
Status sink_transposes(Graph& graph);

// Folds a per-channel scale or shift after a matmul or a convolution, such as a bias or a batch norm, into its weights
// and bias. Already quantized weights take a scale only if they meet codes, into those of their rows. Apart from adding
// a first bias, this rounds differently, and folds only finite values up to 2^20.
Status fold_affine_maps(Graph& graph);

// Turns each value that depends only on constants into a constant, unless that would make it much larger. A matmul's
// weights are always folded. The values are computed as the file is written.
Status fold_constants(Graph& graph);

// Turns concat(matmul(x, A), matmul(x, B), ...) into one matmul, as for the queries, keys and values of an attention.
void join_sibling_matmuls(Graph& graph);

// f(x * A') * g(x * B') becomes one gated matmul, where f and g are elementwise: SwiGLU, GeGLU and their relatives.
void fold_gates(Graph& graph);

// Folds the elementwise arithmetic after a matmul or a convolution into its step, if it reads at most one other tensor.
// It leaves a final quantizer to keep_codes().
void fold_epilogues(Graph& graph);

// Folds an RMS norm in front of a matmul into its step.
void fold_norms(Graph& graph);

// Moves a quantizer in front of a concat, or of views, if the values behind them are products or codes. keep_codes()
// calls it.
Status hoist_quantizers(Graph& graph);

// Has products write the codes of a quantizer that is their only reader, and read a dequantized residual as its codes.
// Max pooling, concatenation, views, depthwise convolutions and batched products then take codes too. A quantizer's
// division becomes a multiplication, so a value that is all but a tie may round the other way. No other pass may follow
// this one.
Status keep_codes(Graph& graph);

// Gives a plain copy of a weight matrix to each reader that can't read it packed. Only a matmul or a convolution, as
// its weights, and a gather of rows can.
void separate_weights(Graph& graph);

}  // namespace ingot::converter
