#include "models/workloads/chakra/records.h"

#include <fmt/format.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <utility>

#include "engine/base/errors.h"

namespace podsim {
namespace {

// Protobuf sets a field of the wrong wire type aside, and so would read it as 0.
bool has_mistyped_field(const ChakraNode& node) {
  const google::protobuf::UnknownFieldSet& others = node.unknown_fields();
  for (int i = 0; i < others.field_count(); ++i) {
    if (ChakraNode::descriptor()->FindFieldByNumber(others.field(i).number()) != nullptr) return true;
  }
  return false;
}

// Nothing marks a record's type, but of a node's fields, a GlobalMetadata can pass only for the name.
bool is_node(std::string_view record) {
  ChakraNode node;
  if (!node.ParseFromArray(record.data(), static_cast<int>(record.size()))) return false;
  node.clear_name();
  node.DiscardUnknownFields();
  return node.ByteSizeLong() > 0;
}

}  // namespace

std::vector<std::reference_wrapper<ChakraNode>> read_nodes(std::string_view bytes, const std::string& file,
                                                           google::protobuf::Arena& arena) {
  const auto error = [&](const std::string& problem, std::string hint) {
    return InputError(SourceLocation{file, 0}, problem, std::move(hint));
  };
  std::vector<std::reference_wrapper<ChakraNode>> nodes;
  if (bytes.empty()) throw error("this trace is empty", "write it again");
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  for (int record = 0; stream.CurrentPosition() < std::ssize(bytes); ++record) {
    const int start = stream.CurrentPosition();
    int length = 0;
    const bool is_whole = stream.ReadVarintSizeAsInt(&length) && stream.Skip(length);
    const auto malformed = [&](const char* how) {
      return error(fmt::format("record {}, at byte {}, is {}", record, start, how), "copy or write the trace again");
    };
    if (!is_whole) throw malformed("cut off");
    const std::string_view content = bytes.substr(stream.CurrentPosition() - length, length);
    if (record == 0 && is_node(content)) {
      throw error("this trace begins with a node, and lacks its metadata",
                  "write a GlobalMetadata record before the nodes");
    }
    if (record == 0 || length == 0) continue;
    ChakraNode& node = nodes.emplace_back(*ChakraNode::default_instance().New(&arena));
    if (!node.ParseFromArray(content.data(), length) || has_mistyped_field(node)) throw malformed("not a Chakra node");
  }
  return nodes;
}

std::string without_start_times(std::string_view bytes) {
  using Wire = google::protobuf::internal::WireFormatLite;
  constexpr int kStartTimeField = 6;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  std::string kept;
  for (int length = 0; stream.CurrentPosition() < std::ssize(bytes); kept += '\0') {
    if (!stream.ReadVarintSizeAsInt(&length) || length > std::ssize(bytes) - stream.CurrentPosition()) return "";
    const auto limit = stream.PushLimit(length);
    while (stream.BytesUntilLimit() > 0) {
      const int start = stream.CurrentPosition();
      const std::uint32_t tag = stream.ReadTag();
      if (!Wire::SkipField(&stream, tag)) return "";
      if (Wire::GetTagFieldNumber(tag) != kStartTimeField)
        kept += bytes.substr(start, stream.CurrentPosition() - start);
    }
    stream.PopLimit(limit);
  }
  return kept;
}

}  // namespace podsim
