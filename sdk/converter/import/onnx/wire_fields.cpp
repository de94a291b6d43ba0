#include "sdk/converter/import/onnx/wire_fields.hpp"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <map>
#include <set>

namespace ingot::converter::onnx {
namespace {

struct WireField {
  int number;
  std::string_view content;  // of a message, a string or a packed list
};

// The message has been parsed before, so it is whole.
std::vector<WireField> fields_of(std::string_view message) {
  enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(message.data()),
                                               static_cast<int>(message.size()));
  std::vector<WireField> fields;
  while (const uint32_t tag = input.ReadTag()) {
    const uint32_t type = tag & 7;
    uint64_t number = 0;
    if ((type == kVarint || type == kDelimited) && !input.ReadVarint64(&number)) break;
    const uint64_t length = type == kDelimited ? number : type == kFixed64 ? 8 : type == kFixed32 ? 4 : 0;
    fields.push_back(
        {static_cast<int>(tag >> 3), type == kDelimited ? message.substr(input.CurrentPosition(), length) : ""});
    if (!input.Skip(static_cast<int>(length))) break;
  }
  return fields;
}

struct MessageKind {
  std::set<int> known;  // read, or there only for people and for training
  std::map<int, std::string_view> parts;
  std::map<int, std::string_view> refused;
};

// As of IR version 13.
const MessageKind& message_kind(std::string_view name) {
  static const std::map<std::string_view, MessageKind> kKinds = {
      {"model", {{1, 2, 3, 4, 5, 6, 8, 14, 20}, {{7, "graph"}, {25, "function"}}, {{26, "configuration"}}}},
      {"graph",
       {{2, 10, 13, 14, 16}, {{1, "node"}, {5, "tensor"}, {11, "value"}, {12, "value"}}, {{15, "sparse_initializer"}}}},
      {"node", {{1, 2, 3, 4, 6, 7, 9}, {{5, "attribute"}}, {{8, "overload"}, {10, "device_configurations"}}}},
      {"attribute", {{1, 2, 3, 4, 7, 8, 9, 10, 11, 13, 14, 15, 20, 21, 22, 23}, {{5, "tensor"}, {6, "graph"}}, {}}},
      {"tensor", {{1, 2, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 16}, {}, {{3, "segment"}}}},
      {"value", {{1, 2, 3, 4}, {}, {}}},
      {"function", {{1, 4, 5, 6, 8, 9, 10, 12, 14}, {{7, "node"}, {11, "attribute"}}, {{13, "overload"}}}},
  };
  return kKinds.at(name);
}

Status check_message(std::string_view message, std::string_view name, int depth) {
  constexpr int kMostDepth = 100;
  if (depth > kMostDepth) return error(Code::unsupported, "its graphs are nested too deeply");
  const MessageKind& kind = message_kind(name);
  for (const auto& [number, content] : fields_of(message)) {
    if (const auto part = kind.parts.find(number); part != kind.parts.end()) {
      INGOT_TRY(check_message(content, part->second, depth + 1));
    } else if (const auto refused = kind.refused.find(number); refused != kind.refused.end()) {
      if (!content.empty())
        return error(Code::unsupported, "the field '", refused->second, "' of a ", name,
                     " is not supported. Export the model without it.");
    } else if (!kind.known.contains(number)) {
      return error(Code::unsupported, "field ", number, " of a ", name,
                   " is newer than this converter. Export with an older IR version.");
    }
  }
  return {};
}

}  // namespace

Status check_fields(std::string_view model) { return check_message(model, "model", 0); }

std::vector<std::string_view> fields_numbered(std::string_view message, int number) {
  std::vector<std::string_view> contents;
  for (const WireField& field : fields_of(message)) {
    if (field.number == number) contents.push_back(field.content);
  }
  return contents;
}

}  // namespace ingot::converter::onnx
