#pragma once

#include <google/protobuf/text_format.h>

#include <initializer_list>
#include <stdexcept>
#include <vector>

namespace podsim {

// Parses the text Protobuf files that the build has compiled in.
template <typename Message>
std::vector<Message> parse_embedded(std::initializer_list<const char*> texts) {
  std::vector<Message> messages;
  for (const char* text : texts) {
    if (!google::protobuf::TextFormat::ParseFromString(text, &messages.emplace_back()))
      throw std::logic_error("built-in data does not parse");
  }
  return messages;
}

}  // namespace podsim
