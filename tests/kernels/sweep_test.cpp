// The CPU's sweeps, and its cuts at guards. Both need larger steps than the conformance cases have.
#include "sdk/selftest/assembler.hpp"
#include "sdk/selftest/error_bounds.hpp"
#include "sdk/selftest/random.hpp"
#include "tests/kernels/cpu_plans.hpp"

namespace ingot::test {
namespace {

using namespace selftest;
namespace cpu = kernels::cpu;

// A sweep, behind its partner if it has one. The partner's mean is then its second source. One row has a NaN.
class SweptStep : public Assembler {
 public:
  static constexpr int64_t kRows = 9;
  static constexpr Register kTotal = kMaxRegisters - 1;

  SweptStep(const cpu::Sweep& sweep, ElementType type, int64_t length)
      : Assembler({kRows}, {length}), type_(type), length_(length) {
    for (Register source = 1; source < kernels::kMaxSources; ++source)
      into(source).constant(0.125F * static_cast<float>(source));
    if (sweep.partner >= 0) reduce(cpu::sweeps::kAll[sweep.partner]);
    if (sweep.sink == Opcode::store) {
      store({output("y", type, {kRows * length}), {length, 1}}, elements(sweep));
    } else {
      reduce(sweep);
      store({output("y", ElementType::f32, {kRows}), {1}}, 1);
    }
    finish();
  }

 private:
  Register elements(const cpu::Sweep& sweep) {
    phase(Level::element);
    for (Register source = 0; const char kind : sweep.sources) {
      const auto value = [&](int64_t i) { return i == 4 * length_ + 3 ? NAN : random_.uniform(0, 1); };
      if (kind == 'x') into(source).load({input("x", type_, {kRows * length_}, value), {length_, 1}});
      if (kind == 'w') into(source).load({input("w", ElementType::f32, {length_}, value), {0, 1}});
      ++source;
    }
    return compute(sweep.formula);
  }

  void reduce(const cpu::Sweep& sweep) {
    const Register value = elements(sweep);
    into(kTotal).apply(sweep.sink, value);
    phase(Level::row);
    const Register count = into(0).constant(sweep.sink == Opcode::reduce_sum ? static_cast<float>(length_) : 1);
    into(1).apply(Opcode::divide, kTotal, count);
  }

  ElementType type_;
  int64_t length_;
  Random random_{1};
};

TEST_CASE("each sweep is chosen, and agrees with the reference on short and long rows with points left over") {
  for (const cpu::Sweep& sweep : cpu::sweeps::kAll) {
    for (const ElementType type : {ElementType::f32, ElementType::f16}) {
      for (const int64_t length : {64, 77, 2048 + 77}) {
        INFO(concat("sweep ", &sweep - cpu::sweeps::kAll, " on ", name_of(type), " rows of ", length));
        SweptStep step(sweep, type, length);
        look_at_plan(step, [&](const FusedPlan& plan) {
          CHECK(plan.swept);
          CHECK((plan.deferred != nullptr) == (sweep.partner >= 0));
        });
        // No value is above 3, and no formula has a slope above 1 in the mean.
        const double error = 3 * (sum_error(length) + 2 * kSigmoidError + 5 * kUlp);
        const bool narrowed = type == ElementType::f16 && sweep.sink == Opcode::store;
        check_on_each_set(step,
                          [=](int64_t, double x) { return error + (narrowed ? std::fabs(x) * 0x1p-10 + 0x1p-24 : 0); });
      }
    }
  }
}

TEST_CASE("a large step with guards on two axes gives the same bits as the reference") {
  constexpr int64_t kRows = 150, kWidth = 100, kLeft = 37;
  Assembler code({kRows, kWidth});
  const TensorId x =
      code.input("x", ElementType::f32, {kRows * kWidth}, [](int64_t i) { return static_cast<double>(i + 1); });
  const std::vector<Limit> left = {{1, 0, kLeft}}, right = {{0, 2, kRows - 1}, {1, kLeft, kWidth - 3}};
  const Register first = code.load({x, {kLeft, 1}, 0, left}),
                 second = code.load({x, {1, kRows}, -2 - kLeft * kRows, right});
  const Register joined = code.apply(Opcode::select, code.coordinate({0, 0}, 1, left), first, second);
  const TensorId y = code.output("y", ElementType::f32, {kRows * kWidth});
  code.store({y, {kWidth, 1}, 0, {{0, 0, 70}}}, joined);
  code.store({y, {kWidth, 1}, 0, {{0, 70, kRows}}}, code.apply(Opcode::negate, joined));
  check_on_each_set(code.finish(), identical);
}

}  // namespace
}  // namespace ingot::test
