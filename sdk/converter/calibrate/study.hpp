// Quantizes one layer in each candidate format, from the statistics of its inputs. calibrate() calls it for every
// layer.
#pragma once

#include "sdk/converter/calibrate/apply_quantization.hpp"
#include "sdk/converter/calibrate/options.hpp"

namespace ingot::converter {

using LayerQuantizations = std::vector<std::shared_ptr<const LayerQuantization>>;

// Returns one quantization for each form. `steps` holds the layer's step on each sample. With `shared_map`, the
// layer takes that map of its input, and searches for none. Otherwise it takes the entries of `claimed` that have a
// factor, if that costs it little.
Result<LayerQuantizations> study(const Layer& layer, const SampleSteps& steps, std::span<const Form> forms,
                                 const CalibrationOptions& options, CalibrationContext& calibration,
                                 const ChannelMap* shared_map, const ChannelMap& claimed);

// Returns whether this form is rounded with GPTQ, which needs many more samples. At 8 bits GPTQ gains little.
bool compensates(const Form& form, const CalibrationOptions& options);

}  // namespace ingot::converter
