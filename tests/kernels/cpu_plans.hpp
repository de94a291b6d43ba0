// Lets a test see how the CPU plans a fused step, and run the step on each instruction set.
#pragma once

#include "kernels/cpu/fused_plan.hpp"
#include "sdk/backends/cpu/cpu_device.hpp"
#include "sdk/selftest/trial.hpp"
#include "tests/support/expect.hpp"

namespace ingot::test {

using kernels::cpu::FusedPlan;

inline void look_at_plan(selftest::Trial& trial, const std::function<void(const FusedPlan&)>& look) {
  selftest::Image image = trial.image();
  must(trial.run_on_host(image, [&](const kernels::Step& bound) {
    const auto& step = std::get<kernels::FusedStep>(bound);
    look(FusedPlan(*step.program, step.outer_rank, std::span(step.extents).first(step.rank), step.views, true));
  }));
}

inline void check_on_each_set(const selftest::Trial& trial, const selftest::Tolerance& tolerance,
                              bool should_fault = false) {
  for (const kernels::cpu::KernelSet* set : kernels::cpu::usable_kernel_sets()) {
    INFO(set->name);
    must(trial.check(*backends::open_cpu(*set, 1), tolerance, should_fault));
  }
}

}  // namespace ingot::test
