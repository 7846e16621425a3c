#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace podsim {

// Quantities as people type them. Each parser throws an InputError without a location, which its caller adds.
inline constexpr std::int64_t kLargestSize = std::int64_t{1} << 60;
inline constexpr double kSecondsPerYear = 365.25 * 86400;

bool parse_bool(std::string_view text);  // Also yes or no, on or off, and 1 or 0.
double parse_number(std::string_view text);
std::int64_t parse_integer(std::string_view text);
std::int64_t parse_bytes(std::string_view text);  // A bare number is bytes.
double parse_seconds(std::string_view text);
double parse_bytes_per_second(std::string_view text);

// A number with an optional SI prefix and unit, such as "1.5 GHz" for the unit "Hz".
double parse_metric(std::string_view text, std::string_view unit);

// Three significant digits, for people.
std::string format_bytes(double bytes);
std::string format_seconds(double seconds);
std::string format_metric(double value, std::string_view unit);

// A whole number with thousands separators.
std::string format_count(std::int64_t count);

// The same before a regular noun, as in "1 device" and "4,096 devices".
std::string format_count(std::int64_t count, std::string_view noun);

// The shortest text that parses back to exactly this value.
std::string exact_number(double value);
std::string exact_bytes(std::int64_t bytes);
std::string exact_seconds(double seconds);
std::string exact_metric(double value, std::string_view unit);

}  // namespace podsim
