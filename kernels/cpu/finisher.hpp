// Chooses how a step's epilogue is applied to its blocks of sums: in registers if it is a common one, by a table if it
// is a function of one code, and else by the interpreter. The matmuls and convolutions make one for each run.
#pragma once

#include "kernels/cpu/interpreter.hpp"

namespace ingot::kernels::cpu {

class StepFinisher final : public BlockFinisher {
 public:
  template <class AnyStep>
  StepFinisher(const AnyStep& step, const KernelSet& kernels) : kernels_(kernels), how_{Destination(step)} {
    if (const std::optional<Clamp> clamp = clamp_of(step)) {
      const Activation activation = clamp->rounds ? Activation::rounded : Activation::none;
      how_ = {how_.to, clamp->low, clamp->high, activation, {clamp->least, clamp->most, clamp->scale}};
    } else {
      plan(*step.epilogue, step.takes_codes && step.output.bytes >= kWorthTable);
    }
  }

  void finish(const ResultBlock& block) const override;

 private:
  static constexpr int64_t kWorthTable = 1024;

  void plan(const FusedProgram& program, bool may_look_up);
  bool find_activation(const FusedPlan& plan);
  bool make_table(const FusedPlan& plan);
  void interpret(const ResultBlock& block) const;

  const KernelSet& kernels_;
  Finishing how_;
  std::optional<Epilogue> interpreted_;
  alignas(64) int8_t codes_[256];
};

}  // namespace ingot::kernels::cpu
