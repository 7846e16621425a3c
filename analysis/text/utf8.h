#pragma once

#include <array>
#include <bit>
#include <string>
#include <string_view>

namespace podsim {

inline constexpr std::array kNoBreakSpaces = {"\u00a0", "\u202f", "\u2009"};

// Bytes that are not UTF-8 are taken as Latin-1.
std::string as_utf8(std::string bytes);

// The result is valid UTF-8 even if the bytes are damaged.
std::string from_utf16(std::string_view bytes, std::endian order);

}  // namespace podsim
