// The ways in which the CPU's interpreter runs a fused step: chains, tables, kept values and the shapes of tiles. Each
// test makes sure of the plan, and then compares the results with the reference's.
#include <map>
#include <numeric>

#include "kernels/cpu/families.hpp"
#include "sdk/selftest/assembler.hpp"
#include "sdk/selftest/error_bounds.hpp"
#include "sdk/selftest/random.hpp"
#include "tests/kernels/cpu_plans.hpp"

namespace ingot::test {
namespace {

using namespace selftest;
using Method = FusedPlan::Method;
using Type = ElementType;

double same_number(int64_t /*index*/, double /*expected*/) { return 0; }

int64_t count_of(const FusedPlan& plan, Method method) {
  return std::count_if(plan.values, plan.values + plan.program.instructions.size(),
                       [&](const FusedPlan::Value& value) { return value.needed && value.method == method; });
}

// Writes quantizers as the converter does. The running value is always in one register.
class Quantizing : public Assembler {
 public:
  using Assembler::Assembler;
  static constexpr Register kValue = kMaxRegisters - 1;

  // Halves of small integers, among which are many rounding ties, or any codes.
  TensorId noise(Type type, int64_t count, bool with_specials = false) {
    return input("x", type, {count}, [&](int64_t i) {
      constexpr double kSpecials[] = {NAN, INFINITY, -INFINITY, -3e9, 4194303.5, -0.0};
      if (with_specials && i % 41 == 0) return kSpecials[i / 41 % std::size(kSpecials)];
      if (is_float(type)) return static_cast<double>(random.between(-250, 250)) / 2;
      return static_cast<double>(random.between(-128, 127) + (type == Type::u8 ? 128 : 0));
    });
  }

  Register number(float value) {
    const auto [place, added] = numbers_.try_emplace(std::bit_cast<uint32_t>(value));
    return added ? place->second = constant(value) : place->second;
  }
  Register then(Opcode op) { return into(kValue).apply(op, kValue); }
  Register then(Opcode op, float operand) {
    const Register second = number(operand);
    return into(kValue).apply(op, kValue, second);
  }
  Register then_with(Opcode op, Register operand) { return into(kValue).apply(op, kValue, operand); }

  void quantize(float scale, float zero_point, float low = 0, float high = 255) {
    then(Opcode::divide, scale);
    then(Opcode::nearest);
    then(Opcode::add, zero_point);
    then(Opcode::maximum, low);
    then(Opcode::minimum, high);
    then(Opcode::float_to_low);
  }

  void round_trip(float scale, float zero_point) {
    quantize(scale, zero_point);
    then(Opcode::bit_and, std::bit_cast<float>(255));
    then(Opcode::int_to_float);
    then(Opcode::subtract, zero_point);
    then(Opcode::multiply, scale);
  }

  Random random{1};

 private:
  std::map<uint32_t, Register> numbers_;
};

TEST_CASE("a quantizer gives its instructions' codes, whether or not its bounds let it be one link") {
  struct Bounds {
    float zero_point, low, high;
    bool one_chain;
  };
  for (const Bounds bounds : {Bounds{3, 0, 255, true},
                              {-7, -128, 127, true},
                              {0.5F, 0, 255, false},
                              {3, 0.5F, 255, false},
                              {3, 9, 2, false},
                              {3, -1e10F, 1e10F, false},
                              {3, NAN, 255, false}}) {
    for (const int64_t count : {5, 144, 301, 1100}) {
      INFO(concat(count, " points between ", bounds.low, " and ", bounds.high));
      Quantizing code({count});
      code.into(Quantizing::kValue).load({code.noise(Type::f32, count, true), {1}});
      code.quantize(0.5F * static_cast<float>(1 + count % 2), bounds.zero_point, bounds.low, bounds.high);
      code.store({code.output("y", Type::i32, {count}), {1}}, Quantizing::kValue);
      look_at_plan(code.finish(), [&](const FusedPlan& plan) {
        CHECK((plan.values[plan.program.instructions.size() - 2].method == Method::chain) == bounds.one_chain);
      });
      check_on_each_set(code, identical);
    }
  }
}

TEST_CASE("a long function of one code is a table") {
  constexpr int64_t kCount = 2077;
  for (const Type type : {Type::i8, Type::u8, Type::i32}) {
    INFO(name_of(type));
    Quantizing code({kCount});
    code.into(Quantizing::kValue).load({code.noise(type, kCount + 9), {1}, 0, {{0, 0, kCount - 2}}});
    if (type == Type::i32) code.then(Opcode::bit_and, std::bit_cast<float>(255));
    const Register real = code.apply(Opcode::int_to_float, Quantizing::kValue);
    code.into(Quantizing::kValue).apply(Opcode::multiply, real, real);
    code.round_trip(70, 3);
    code.then_with(Opcode::add, real);
    code.round_trip(37, 11);
    code.store({code.output("y", Type::f32, {kCount}), {1}}, Quantizing::kValue);
    look_at_plan(code.finish(), [](const FusedPlan& plan) { CHECK(count_of(plan, Method::table) == 1); });
    check_on_each_set(code, identical);
  }
}

TEST_CASE("codes that are each a function of one code come from a table of bytes, in one run or in many") {
  for (const int64_t runs : {1, 113}) {
    const int64_t points = runs == 1 ? 4133 : 37;
    for (const Type type : {Type::i8, Type::u8}) {
      INFO(concat(runs, " runs of ", name_of(type)));
      Quantizing code({runs, points});
      code.into(Quantizing::kValue).load({code.noise(type, runs * (points + 3) + 5), {points + 3, 1}, 5});
      code.then(Opcode::int_to_float);
      // Many runs have a scale for each point. Only with u8 do they differ, and then there is no table.
      const bool differ = runs > 1 && type == Type::u8;
      const TensorId scales =
          code.input("scales", Type::f32, {points}, [&](int64_t i) { return differ && i == 36 ? 2 : 0.75; });
      code.then_with(Opcode::multiply, code.load({scales, {0, runs > 1 ? 1 : 0}}));
      code.quantize(0.5F, 90);
      code.store({code.output("y", Type::u8, {runs, points}), {points, 1}}, Quantizing::kValue);
      look_at_plan(code.finish(), [&](const FusedPlan& plan) {
        kernels::cpu::ThreadPool pool(1);
        CHECK(kernels::cpu::run_as_byte_map(plan, {*kernels::cpu::usable_kernel_sets().front(), pool, nullptr}) !=
              differ);
      });
      check_on_each_set(code, identical);
    }
  }
}

// Three phases begin with the same round trip. Every sum is of whole numbers, so it is exact.
TEST_CASE("a transposition of any sides is right, as a copy and in front of arithmetic") {
  for (const int64_t runs : {3, 5, 16, 37, 301}) {
    for (const int64_t points : {2, 3, 7, 19, 131}) {
      for (const bool computes : {false, true}) {
        INFO(concat(runs, " runs of ", points, computes ? ", doubled" : ""));
        Quantizing code({runs, points});
        code.into(Quantizing::kValue).load({code.noise(Type::f32, runs * points), {1, runs}});
        if (computes) code.then(Opcode::multiply, 2);
        code.store({code.output("y", Type::f32, {runs * points}), {points, 1}}, Quantizing::kValue);
        check_on_each_set(code.finish(), identical);
      }
    }
  }
}

TEST_CASE("phases share values if a tile holds whole rows, and a reduction across rows takes several points at once") {
  struct Size {
    int64_t rows, length;
    bool columns, shared, spans;
    bool in_shares = false;  // The threads share a row.
  };
  for (const Size size : {Size{3, 197, false, true, false},
                          {2, 1100, false, true, false},
                          {2, 4111, false, false, false},
                          {83, 16, false, true, true},
                          {83, 21, false, true, true},
                          {21, 37, true, true, true},
                          {37, 131, true, false, true},
                          {600, 5, true, false, false},
                          {1, 40001, false, false, false, true},
                          {21, 1901, true, false, true, true},
                          {600, 67, true, false, false, true}}) {
    for (const Type type : {Type::f32, Type::i8}) {
      INFO(concat(size.rows, " rows of ", size.length, " in ", name_of(type)));
      Quantizing code({size.rows}, {size.length});
      const Shape strides = size.columns ? Shape{1, size.rows} : Shape{size.length, 1};
      const Access x{code.noise(type, size.rows * size.length), strides};
      for (const float number : {2.0F, 30.0F, 0.0F, 255.0F, std::bit_cast<float>(255)}) code.number(number);
      const Register shift = code.load({code.noise(Type::f32, size.rows), {1}});
      const auto begin_phase = [&] {
        code.phase(Level::element);
        code.into(Quantizing::kValue).load(x);
        if (type == Type::i8) code.then(Opcode::int_to_float);
        code.then_with(Opcode::add, shift);
        code.round_trip(2, 30);
      };
      begin_phase();
      const Register top = code.apply(Opcode::reduce_max, Quantizing::kValue);
      begin_phase();
      const Register sum = code.apply(Opcode::reduce_sum, code.then_with(Opcode::subtract, top));
      code.phase(Level::row);
      code.store({code.output("sums", Type::f32, {size.rows}), {1}}, sum);
      begin_phase();
      code.store({code.output("y", Type::f32, {size.rows * size.length}), strides}, code.then_with(Opcode::add, sum));
      look_at_plan(code.finish(), [&](const FusedPlan& plan) {
        CHECK((count_of(plan, Method::chain) == 1) == size.shared);
        CHECK(plan.spans_reduced_axis() == size.spans);
        CHECK(kernels::cpu::has_rows_to_share(plan) == size.in_shares);
      });
      check_on_each_set(code, same_number);
    }
  }
}

TEST_CASE("rows are gathered by indices that are computed once for each") {
  constexpr int64_t kRows = 77, kEntries = 9;
  for (const int64_t width : {3, 5, 21, 531}) {
    for (const Type type : {Type::f32, Type::i8}) {
      for (const bool bad : {false, true}) {
        Quantizing code({kRows, width});
        const TensorId indices = code.input("indices", Type::i32, {kRows}, [&](int64_t row) {
          return static_cast<double>(bad && row == 70 ? kEntries : row * 5 % kEntries) - 2;
        });
        code.into(Quantizing::kValue).load({indices, {1, 0}});
        code.then(Opcode::add_int, std::bit_cast<float>(2));
        const Register row =
            code.gather({code.noise(type, kEntries * width), {0, 1}}, Quantizing::kValue, width, kEntries);
        code.store({code.output("y", type, {kRows * width}), {width, 1}}, row);
        look_at_plan(code.finish(), [](const FusedPlan& plan) { CHECK(plan.levels_by_run); });
        check_on_each_set(code, identical, bad);
      }
    }
  }
}

TEST_CASE("the halves of an i64 are stored together") {
  constexpr int64_t kRows = 5, kWidth = 37;
  Quantizing code({kRows, kWidth});
  const TensorId x = code.noise(Type::i32, 2 * kRows * (kWidth + 1)), y = code.output("y", Type::i64, {kRows * kWidth});
  const Register low = code.load({x, {2 * kWidth + 2, 2}, 3}), high = code.load({x, {2 * kWidth + 2, 2}, 0});
  code.store({y, {2 * kWidth, 2}, 0}, low);
  code.store({y, {2 * kWidth, 2}, 1}, high);
  look_at_plan(code.finish(), [](const FusedPlan& plan) { CHECK(count_of(plan, Method::pairs) == 1); });
  check_on_each_set(code, identical);
}

TEST_CASE("logic on bytes gives the same whether or not they fill whole words") {
  for (const int64_t width : {76, 77}) {
    Quantizing code({3, width});
    code.into(Quantizing::kValue).load({code.noise(Type::i8, 3 * width), {width, 1}});
    code.then_with(Opcode::bit_and, code.load({code.noise(Type::u8, 3 * width), {width, 1}}));
    code.then(Opcode::bit_xor, std::bit_cast<float>(0x153));
    code.store({code.output("y", Type::u8, {3 * width}), {width, 1}}, Quantizing::kValue);
    check_on_each_set(code.finish(), identical);
  }
}

// Returns a view of new values, whose axes lie in any order, and may be repeated, reversed, or have gaps.
Access any_view(Quantizing& code, Type type, const Shape& extents) {
  Random& random = code.random;
  std::vector<size_t> order(extents.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (random.between(0, 2) == 0) std::swap(order[0], order[random.between(0, std::ssize(order) - 1)]);
  Access access{.strides = Shape(extents.size())};
  int64_t span = random.between(0, 7) == 0 ? 2 : 1;
  for (const size_t axis : order) {
    const int64_t kind = random.between(0, 9);
    if (kind < 2) continue;
    access.strides[axis] = kind == 2 ? -span : span;
    access.offset += kind == 2 ? span * (extents[axis] - 1) : 0;
    span *= extents[axis] + (kind == 3 ? 3 : 0);
  }
  access.tensor = code.noise(type, span);
  return access;
}

TEST_CASE("copies and requantizers agree with the reference on views of every kind") {
  constexpr int64_t kExtents[] = {1, 2, 3, 5, 16, 19, 33, 48, 130, 600};
  constexpr Type kTypes[] = {Type::f32, Type::f32, Type::i8, Type::u8, Type::f16};
  int64_t copies = 0, steady = 0;
  for (uint64_t seed = 0; seed < 150; ++seed) {
    INFO(concat("seed ", seed));
    Random random(seed);
    Shape extents, strides;
    int64_t count = 1;
    for (int tries = 0; tries < 4; ++tries) {
      const int64_t extent = kExtents[random.between(0, std::ssize(kExtents) - 1)];
      if (count * extent > 5000) continue;
      extents.insert(extents.begin(), extent);
      strides.insert(strides.begin(), std::exchange(count, count * extent));
    }
    Quantizing code(extents);
    code.random = random;
    Type type = kTypes[random.between(0, std::ssize(kTypes) - 1)];
    code.into(Quantizing::kValue).load(any_view(code, type, extents));
    if (seed % 2 == 0) {
      if (!is_float(type)) code.then(Opcode::int_to_float);
      const Register factor = code.load(any_view(code, Type::f32, extents));
      code.then_with(Opcode::multiply, code.apply(Opcode::add, factor, code.number(3)));
      code.then_with(Opcode::maximum, code.load(any_view(code, Type::f32, extents)));
      code.quantize(64, 3);
      type = Type::u8;
    }
    code.store({code.output("y", type, {count}), strides}, Quantizing::kValue);
    look_at_plan(code.finish(), [&](const FusedPlan& plan) {
      copies += count_of(plan, Method::copy);
      steady += plan.values[3].steady && seed % 2 == 0 ? 1 : 0;
    });
    check_on_each_set(code, identical);
  }
  CHECK(copies > 0);
  CHECK(steady > 0);
}

TEST_CASE("sines and cosines keep their relative accuracy next to their zeros, on both sides of 2^20") {
  constexpr int64_t kCount = 1500;
  for (const Opcode op : {Opcode::sin, Opcode::cos}) {
    Assembler code({kCount});
    const TensorId x = code.input("x", Type::f32, {kCount}, [](int64_t i) {
      return static_cast<double>((i % 3 == 0 ? -i : i) * (i % 5 < 2 ? 1 : 701)) * 1.5707963267948966;
    });
    code.store({code.output("y", Type::f32, {kCount}), {1}}, code.apply(op, code.load({x, {1}})));
    check_on_each_set(code.finish(), [](int64_t, double y) { return std::fabs(y) * (kSineError + kRounding); });
  }
}

}  // namespace
}  // namespace ingot::test
