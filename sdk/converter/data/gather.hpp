// Reads what --calibration names.
#pragma once

#include "sdk/converter/calibrate/options.hpp"
#include "sdk/converter/data/preprocessing.hpp"
#include "sdk/converter/import/imported.hpp"

namespace ingot::converter {

// A decoder takes a text, or nothing. A text encoder with its tokenizer takes a text too, with a sample on each line.
// Any other model takes a folder of .npz files, or with `preprocessing`, of pictures. What it reads joins the model's
// files.
Result<CalibrationData> gather_calibration(const std::optional<std::string>& path, Imported& model,
                                           const std::optional<Preprocessing>& preprocessing);

}  // namespace ingot::converter
