// The names of a model's classes, in the forms that exporters write.
#pragma once

#include <map>
#include <string>
#include <string_view>

using Labels = std::map<size_t, std::string>;  // by class

// Reads a JSON or Python list of strings, a dict such as {0: 'person', 1: "it's"}, or else one label a line. Throws
// std::runtime_error for a list or a dict that is malformed.
Labels parse_labels(std::string_view text);
