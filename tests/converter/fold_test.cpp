// The passes that fold work into matmuls. The oracle works on the graph as it was built, so it knows nothing of them.
#include "tests/converter/graph_oracle.hpp"
#include "tests/support/expect.hpp"

namespace ingot::test {
namespace {

using converter::ValueId;

struct Layers : TestGraph {
  ValueId linear(ValueId from, int64_t width, bool biased = true) {
    const ValueId product = matmul(from, weights({width, *graph()[from].shape.back().constant()}));
    return biased ? add(weights({width}), product) : product;
  }
  ValueId normed() { return rms_norm(x, weights({24}), 0.25F); }
  std::string families() { return steps(every_device(), {{1}, {0}, {13}}); }

  const ValueId x = data({1, symbol("tokens", 16), 24});
};

TEST_CASE_FIXTURE(Layers, "a norm, a gated MLP with biases and a residual are two matmuls") {
  const ValueId h = normed(), gate = linear(h, 37), up = linear(h, 37);
  result(add(x, linear(multiply(up, silu(gate)), 24)));
  CHECK(families() == "matmul matmul");
}

TEST_CASE_FIXTURE(Layers, "concatenated projections are one matmul, though only some have a bias") {
  const ValueId h = normed();
  result(concat({linear(h, 19), linear(h, 5, false), linear(h, 16)}, -1));
  CHECK(families() == "matmul");
}

TEST_CASE_FIXTURE(Layers, "a gate with a bias on one side alone folds") {
  const ValueId gate = linear(x, 16, false);
  result(multiply(silu(gate), linear(x, 16)));
  CHECK(families() == "matmul");
}

TEST_CASE_FIXTURE(Layers, "projections of different inputs stay apart") {
  const ValueId other = apply(Opcode::negate, {x}), first = linear(x, 8), second = linear(other, 8);
  SUBCASE("concatenated") {
    result(concat({first, second}, -1));
    CHECK(families() == "fused matmul matmul fused");
  }
  SUBCASE("gated") {
    result(multiply(silu(first), second));
    CHECK(families() == "fused matmul matmul");  // one's epilogue reads the other
  }
}

TEST_CASE_FIXTURE(Layers, "a product with a second reader is left alone") {
  const ValueId product = linear(x, 24, false);
  result(product);
  std::string expected = "matmul fused";
  SUBCASE("bias") { result(add(product, weights({24}))); }
  SUBCASE("residual") { result(add(product, x)); }
  SUBCASE("gate") {
    const ValueId up = linear(x, 24);
    result(multiply(silu(product), up));
    expected = "matmul fused matmul";
  }
  SUBCASE("concat") {
    result(concat({product, linear(x, 3)}, -1));
    expected = "matmul matmul fused";
  }
  CHECK(families() == expected);
}

TEST_CASE_FIXTURE(Layers, "a norm with a second reader is left alone") {
  const ValueId h = normed();
  result(h);
  result(linear(h, 7));
  CHECK(families() == "fused matmul");
}

TEST_CASE_FIXTURE(Layers, "what comes after a residual or a gate is not moved in front of it") {
  std::string expected = "matmul";
  SUBCASE("a bias after a gate") {
    const ValueId gate = linear(x, 24, false), up = linear(x, 24, false);
    result(add(multiply(silu(gate), up), weights({24})));
    expected = "matmul fused";
  }
  SUBCASE("a second bias") { result(add(linear(x, 24), weights({24}))); }
  SUBCASE("a second residual") { result(add(add(linear(x, 24), x), x)); }
  CHECK(families() == expected);
}

TEST_CASE_FIXTURE(Layers, "a packed matrix can still be read as a value") {
  const ValueId matrix = weights({24, 24});
  result(matmul(x, matrix));
  SUBCASE("transposed") { result(transpose(matrix, {1, 0})); }
  SUBCASE("reshaped across its rows") { result(apply(Opcode::negate, {reshape(matrix, {64, 9})})); }
  SUBCASE("as a matmul's input") { result(linear(matrix, 5)); }
  SUBCASE("as a residual") { result(add(linear(data({24, 3}), 24, false), matrix)); }
  SUBCASE("gathered by column") { result(gather(matrix, indices({1, 5}, 24, ElementType::i32), 1)); }
  families();
}

}  // namespace
}  // namespace ingot::test
