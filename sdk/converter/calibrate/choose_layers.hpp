// Mixed precision: chooses the layers that need more bits than the rest. calibrate() calls it once every layer has been
// quantized.
#pragma once

#include "sdk/converter/calibrate/drift.hpp"
#include "sdk/converter/calibrate/study.hpp"

namespace ingot::converter {

struct Candidate {
  Layer layer;
  LayerQuantizations quantizations;  // the smallest first; past the last, it stays in floats
  double work = 0;                   // multiply-adds on the samples
};

struct Chooser {
  const std::vector<Candidate>& candidates;
  const DriftMeter& meter;
  const Precision& precision;
  const Progress& progress;

  // The functions below modify a plan in which every layer has its default quantization.

  // Gives more bits to the layers that lose the most accuracy for the bytes that they save, until the KL divergence is
  // within the limit.
  Status meet_divergence(double limit, Plan& plan) const;
  // Keeps in f32 the layers that are cheap to compute and lose much accuracy in int8, and the inputs of depthwise
  // convolutions that do.
  Status spare_sensitive_layers(double total_work, Plan& plan) const;
  // Lets as many of some attention steps use int8 as add little to the plan's loss.
  Status round_attention(const std::vector<ValueId>& steps, Plan& plan) const;

  // Returns the narrowest cache type that doesn't double the KL divergence, and sets `drift` to the result with that
  // type. This is needed because a key's bias can be so large, and rotate so fast with the position, that a narrow
  // cache loses the rest of the key.
  Result<ElementType> cache_that_holds_keys(const Plan& plan, Drift& drift) const;
};

}  // namespace ingot::converter
