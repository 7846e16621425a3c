#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace podsim {

std::string lower_case(std::string_view text);

std::string_view trim(std::string_view text);

std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
std::string replace_all(std::string text, std::string_view from, std::string_view to);

// The whole text as a decimal integer.
std::optional<std::int64_t> to_integer(std::string_view text);

// A name without its letter case, blanks, hyphens and underscores, so that "AllReduce" equals "all_reduce".
std::string spelling_key(std::string_view name);

std::size_t edit_distance(std::string_view a, std::string_view b);

// A hint for a name that is none of `choices`: the nearest one, or else a list of them.
std::string suggest(std::string_view name, const std::vector<std::string>& choices);

inline bool is_utf8_tail(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

// With blanks for control characters, so that a name from a user's file cannot steer a terminal.
std::string printable(std::string_view text);
std::string printable_lines(std::string_view text);  // Line feeds stay.

// User text in quotes, cut short and without control characters, for a message.
std::string in_quotes(std::string_view text);

}  // namespace podsim
