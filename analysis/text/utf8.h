#pragma once

#include <string>

namespace podsim {

void append_utf8(std::string& text, char32_t code);

// Bytes that are not UTF-8 are taken as Latin-1.
std::string as_utf8(std::string bytes);

}  // namespace podsim
