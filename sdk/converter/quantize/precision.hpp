// How finely weights, activations and the KV cache are held.
#pragma once

#include <optional>
#include <string_view>

#include "model_format/element_type.hpp"

namespace ingot::converter {

struct Precision {
  std::optional<ElementType> weights = ElementType::f32;  // none keeps each as its source has it
  int activation_block = 0;                               // 0 keeps a matmul's activations in f32
  ElementType cache = ElementType::f32;
};

struct Preset {
  std::string_view name;
  Precision precision;
};

// An outlier spoils only its own block of activations.
constexpr int kActivationBlock = 64;

// The choices of --quant. Nothing but the command line knows these names.
constexpr Preset kPresets[] = {
    {"f32", {ElementType::f32, 0, ElementType::f32}},
    {"f16", {ElementType::f16, 0, ElementType::f16}},
    {"bf16", {ElementType::bf16, 0, ElementType::f16}},
    {"w8a16", {ElementType::i8, 0, ElementType::f16}},
    {"w8a8", {ElementType::i8, kActivationBlock, ElementType::f16}},
    {"w8a8c8", {ElementType::i8, kActivationBlock, ElementType::i8}},
};

}  // namespace ingot::converter
