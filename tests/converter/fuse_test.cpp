// What the fuser joins, and where it must cut. Every graph is also held against the oracle.
#include "tests/converter/graph_oracle.hpp"
#include "tests/support/expect.hpp"

namespace ingot::test {
namespace {

using converter::Dim;
using converter::ValueId;
constexpr ElementType kFloat = ElementType::f32, kF16 = ElementType::f16;

struct TwoSymbols : TestGraph {
  std::string families() { return steps(every_device(), {{1, 1}, {0, 3}, {3, 7}}); }
  std::string families_on_host() { return steps({reference_device(), devices_under_test()[0]}, {{1, 1}, {3, 7}}); }

  const Dim m = symbol("m", 8), n = symbol("n", 8);
};

TEST_CASE_FIXTURE(TwoSymbols, "SwiGLU on f16 is one step") {
  const ValueId gate = cast(data({m, n, 172}, kF16), kFloat), up = cast(data({m, n, 172}, kF16), kFloat);
  result(cast(multiply(silu(gate), up), kF16));
  CHECK(families() == "fused");
}

TEST_CASE_FIXTURE(TwoSymbols, "an RMS norm is one step") {
  result(rms_norm(data({m, n, 768}), weights({768}), 1e-6F));
  CHECK(families() == "fused");
}

TEST_CASE_FIXTURE(TwoSymbols, "a layer norm and a ReLU are one step") {
  const ValueId x = data({m, n, 37}), centered = subtract(x, mean(x));
  result(apply(Opcode::maximum, {add(rms_norm(centered, weights({37}), 1e-5F), weights({37})), fill(0, kFloat)}));
  CHECK(families() == "fused");
}

TEST_CASE_FIXTURE(TwoSymbols, "repeating KV heads is one step") {
  result(reshape(broadcast(reshape(data({m, n, 8, 12}), {m, n, 8, 1, 12}), {m, n, 8, 4, 12}), {m, n, 32, 12}));
  CHECK(families() == "fused");
}

TEST_CASE_FIXTURE(TwoSymbols, "a transpose that merges heads is one step") {
  result(reshape(transpose(data({m, 32, n, n}, kF16), {0, 2, 1, 3}), {m, n, n * 32}));
  CHECK(families() == "fused");
}

TEST_CASE_FIXTURE(TwoSymbols, "exp(x) - x is one step") {
  const ValueId x = data({m, n, 128});
  result(subtract(apply(Opcode::exp, {x}), x));
  CHECK(families() == "fused");
}

TEST_CASE_FIXTURE(TwoSymbols, "a softmax is one step, on an inner axis too") {
  int axis = -1;
  SUBCASE("last") {}
  SUBCASE("middle") { axis = 1; }
  const ValueId x = data({m, n, 128});
  const ValueId weight = apply(Opcode::exp, {subtract(x, reduce(Opcode::reduce_max, x, {axis}))});
  result(divide(weight, reduce(Opcode::reduce_sum, weight, {axis})));
  CHECK(families() == "fused");
}

TEST_CASE_FIXTURE(TwoSymbols, "a fused value still reaches a second reader") {
  const ValueId normed = rms_norm(data({m, n, 5}), weights({5}), 0.1F);
  result(silu(normed));
  result(matmul(normed, weights({3, 5})));
  result(reduce(Opcode::reduce_sum, normed, {0}));
  CHECK(families() == "fused fused matmul");
}

TEST_CASE_FIXTURE(TwoSymbols, "no merge forms a cycle through a matmul") {
  const ValueId before = apply(Opcode::exp, {data({m, n, 5})});
  result(multiply(before, mean(matmul(before, weights({5, 5})))));
  CHECK(families() == "fused matmul fused");
}

TEST_CASE_FIXTURE(TwoSymbols, "readers of one input stay apart when a matmul lies between them") {
  const ValueId x = data({m, n, 5});
  result(multiply(x, mean(matmul(silu(x), weights({5, 5})))));
  CHECK(families() == "fused matmul fused");
}

TEST_CASE_FIXTURE(TwoSymbols, "a program beyond one of the format's limits is cut") {
  const ValueId x = data({m, n, 20});
  ValueId y = x;
  SUBCASE("instructions") {
    for (int i = 0; i < kMaxInstructions; ++i) y = apply(i % 4 == 0 ? Opcode::sigmoid : Opcode::negate, {y});
  }
  SUBCASE("constants") {
    for (int i = 0; i <= kMaxConstants; ++i) y = add(y, fill(i + 0.5, kFloat));
  }
  SUBCASE("tensors") {
    for (int i = 1; i < kMaxFusedTensors; ++i) y = subtract(y, data({n, 20}));
  }
  SUBCASE("views") {
    for (int i = 0; i < kMaxViews; ++i) y = add(y, slice(x, 2, i, 1));
  }
  SUBCASE("phases") {
    for (int i = 0; i < kMaxPhases; ++i) y = subtract(x, reduce(Opcode::reduce_max, y, {2}));
  }
  SUBCASE("registers") {
    std::vector<ValueId> chain = {x};
    for (int i = 0; i < kMaxRegisters; ++i) chain.push_back(apply(Opcode::sigmoid, {chain.back()}));
    for (y = chain.back(); !chain.empty(); chain.pop_back()) y = add(y, chain.back());
  }
  result(y);
  CHECK(families_on_host() == "fused fused");
}

TEST_CASE_FIXTURE(TwoSymbols, "i64 sums carry between their halves") {
  const ValueId sum = add(add(data({m, n}, ElementType::i64), fill(0x1p32 - 1, ElementType::i64)),
                          cast(data({n}, ElementType::i32), ElementType::i64));
  result(sum);
  result(add(sum, fill(-0x1p40, ElementType::i64)));
  CHECK(families() == "fused");
}

TEST_CASE_FIXTURE(TwoSymbols, "a gather checks its indices even where the value doesn't depend on them") {
  result(gather(broadcast(input("x", kFloat, {1}), {4}), input("index", ElementType::i32, {1}), 0));
  const CompiledModel compiled(graph());
  Runner runner(compiled, reference_device());
  runner.set("x", kFloat, {1}, {7});
  runner.set("index", ElementType::i32, {1}, {4});
  refused(runner.run(), "out of range");
  runner.set("index", ElementType::i32, {1}, {3});
  must(runner.run());
  CHECK(runner.get("y0", {1})[0] == 7);
}

TEST_CASE_FIXTURE(TwoSymbols, "rows can be gathered when their length is a difference, or zero") {
  const ValueId x = data({m, n}), rows = indices({3}, m, ElementType::i64);
  result(gather_rows(reduce(Opcode::reduce_sum, slice(data({m, 2, n}), 2, 1, n - 1), {1}), rows));
  result(gather_rows(slice(x, 1, 0, 0), rows));
  families_on_host();
}

TEST_CASE_FIXTURE(TwoSymbols, "the builder keeps its first error, and names the node") {
  set_scope("head/Add_3");
  const ValueId x = data({m, 4});
  std::string words;
  SUBCASE("broadcast") {
    add(x, data({m, 5}));
    words = "don't broadcast";
  }
  SUBCASE("reshape") {
    reshape(x, {m + 1, 4});
    words = "[m, 4] can't be reshaped to";
  }
  SUBCASE("slice") {
    slice(x, 1, 2, 3);
    words = "reaches outside [m, 4]";
  }
  SUBCASE("axis") {
    reduce(Opcode::reduce_sum, x, {2});
    words = "has no axis 2";
  }
  SUBCASE("type") {
    add(x, data({4}, kF16));
    words = "is given f32 as input 0, and needs f16";
  }
  result(silu(transpose(x, {0, 0})));
  const auto built = std::move(*this).finish();
  refused(built, words);
  refused(built, "node 'head/Add_3'");
}

}  // namespace
}  // namespace ingot::test
