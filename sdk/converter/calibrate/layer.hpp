// Finds the layers that calibration quantizes: a graph's matmuls and convolutions with constant weights.
#pragma once

#include "sdk/converter/graph/graph.hpp"
#include "sdk/converter/quantize/precision.hpp"

namespace ingot::converter {

struct Layer {
  ValueId node;
  ConstantData weights;
  int64_t rows, depth;
  int64_t channels;  // of its input, or of one group; column k of the weights meets channel k % channels
  int64_t groups;    // A convolution's groups are calibrated together, as if they were more rows of one.
  bool is_conv;
  bool is_table;         // lookups read its weights too
  bool follows_product;  // Its input is the result of a product with no gate, which can write codes itself.
  bool is_padded;        // It, or a convolution that shares its codes, pads its input. That needs one code for zero.
};

// Returns the layers in the graph's order. It leaves out products whose precision is fixed, and
// weights that several products share. It also leaves out already quantized weights that the precision keeps, unless
// their activations need static scales.
std::vector<Layer> find_layers(const Graph& graph, const Precision& precision, bool static_activations);

// The number formats of a layer's weights and activations.
struct Form {
  enum class Activations : uint8_t { floats, dynamic, fixed };

  WeightEncoding encoding;
  Activations activations = Activations::floats;
  int block = 0;  // as format::MatMul::activation_block
};

}  // namespace ingot::converter
