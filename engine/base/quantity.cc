#include "engine/base/quantity.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "engine/base/errors.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

struct Scale {
  std::string_view name;
  long double factor;
};

constexpr Scale kMetric[] = {{"", 1}, {"k", 1e3L}, {"M", 1e6L}, {"G", 1e9L}, {"T", 1e12L}, {"P", 1e15L}, {"E", 1e18L}};
constexpr Scale kBinary[] = {{"", 1},         {"Ki", 0x1p10L}, {"Mi", 0x1p20L}, {"Gi", 0x1p30L},
                             {"Ti", 0x1p40L}, {"Pi", 0x1p50L}, {"Ei", 0x1p60L}};
constexpr Scale kTimes[] = {{"ps", 1e-12L}, {"ns", 1e-9L}, {"us", 1e-6L}, {"ms", 1e-3L},
                            {"s", 1},       {"min", 60},   {"h", 3600},   {"days", 86400}};
constexpr Scale kTimeSpellings[] = {
    {"\u00b5s", 1e-6L}, {"\u03bcs", 1e-6L}, {"nanosecond", 1e-9L},  {"usec", 1e-6L}, {"microsecond", 1e-6L},
    {"msec", 1e-3L},    {"sec", 1},         {"millisecond", 1e-3L}, {"second", 1},   {"minute", 60},
    {"hr", 3600},       {"hour", 3600},     {"d", 86400},           {"day", 86400},  {"week", 7 * 86400}};

struct Parts {
  long double number;
  std::string_view unit;
};

[[noreturn]] void refuse(std::string_view text, std::string_view problem, std::string hint) {
  throw InputError("", fmt::format("{} {}", in_quotes(text), problem), std::move(hint));
}

// Extended precision keeps every 64-bit integer, and rounds "1000 ns" and "1 us" to the same double.
Parts split_number(std::string_view text) {
  const std::string_view body = trim(text);
  const auto is_digit = [&](std::size_t i) { return i < body.size() && body[i] >= '0' && body[i] <= '9'; };
  std::string digits;
  std::size_t i = 0;
  for (; i < body.size(); ++i) {
    const char c = body[i];
    const bool exponent =
        (c == 'e' || c == 'E') && i + 1 < body.size() && (is_digit(i + 1) || body[i + 1] == '+' || body[i + 1] == '-');
    if (c == '_' && i > 0 && is_digit(i + 1)) continue;
    if (!is_digit(i) && !exponent && c != '.' && c != '+' && c != '-') break;
    if (c != '+' || i > 0) digits += c;
  }
  if (i < body.size() && body[i] == ',') {
    refuse(text, "has a comma, which could mean decimals or thousands",
           "write 1.5 for decimals and 1_500 for thousands");
  }
  long double number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size() || !std::isfinite(static_cast<double>(number))) {
    refuse(text, "is not a finite number", "write digits, as in 12, 0.5 or 1e9");
  }
  return {number, trim(body.substr(i))};
}

std::optional<long double> factor_of(std::string_view name, std::span<const Scale> scales) {
  for (const Scale& scale : scales) {
    if (lower_case(scale.name) == lower_case(name)) return scale.factor;
  }
  return std::nullopt;
}

// Removes the first of `suffixes` that `text` ends in, ignoring case. Returns whether there was one.
bool strip(std::string_view& text, std::initializer_list<std::string_view> suffixes) {
  for (const std::string_view suffix : suffixes) {
    if (!lower_case(text).ends_with(suffix)) continue;
    text.remove_suffix(suffix.size());
    return true;
  }
  return false;
}

// For whole numbers: "1.000" is one in some countries, and a thousand in others.
void refuse_if_grouped(std::string_view text) {
  const std::string_view body = trim(text);
  const std::size_t point = body.find('.');
  if (point < 1 || point > 3 || body.size() != point + 4 || body[0] == '0' || !to_integer(body.substr(point + 1)))
    return;
  refuse(text, "could have decimals or a thousands separator", "write the whole number with digits alone");
}

std::optional<long double> size_prefix(std::string_view prefix) {
  const auto metric = factor_of(prefix, kMetric);
  return metric ? metric : factor_of(prefix, kBinary);
}

const Scale& fitting_scale(double value, std::span<const Scale> scales) {
  const Scale* best = scales.data();
  for (const Scale& scale : scales) {
    if (std::abs(value) >= 0.9995 * static_cast<double>(scale.factor)) best = &scale;
  }
  return *best;
}

std::string rounded(double value, std::span<const Scale> scales, std::string_view unit) {
  const Scale& scale = fitting_scale(value, scales);
  const auto shown = static_cast<double>(value / scale.factor);
  const std::string number = std::abs(shown) >= 999.5 ? fmt::format("{:.0f}", shown) : fmt::format("{:.3g}", shown);
  return std::string(trim(fmt::format("{} {}{}", number, scale.name, unit)));
}

std::string exact(double value, std::span<const Scale> scales, std::string_view unit, std::string_view plain_unit) {
  const Scale& scale = fitting_scale(value, scales);
  const std::string number = fmt::format("{:.9g}", static_cast<double>(value / scale.factor));
  if (static_cast<double>(split_number(number).number * scale.factor) == value) {
    return fmt::format("{} {}{}", number, scale.name, unit);
  }
  return fmt::format("{} {}", exact_number(value), plain_unit);
}

}  // namespace

bool parse_bool(std::string_view text) {
  const std::string word = spelling_key(text);
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  refuse(text, "is neither true nor false", "write true or false");
}

double parse_number(std::string_view text) {
  double plain = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), plain);
  if (error == std::errc() && end == text.data() + text.size() && std::isfinite(plain)) return plain;
  const auto [number, unit] = split_number(text);
  if (!unit.empty()) refuse(text, "is not a plain number", "write it without a unit, as in 12, 0.5 or 1e9");
  return static_cast<double>(number);
}

std::int64_t parse_integer(std::string_view text) {
  if (const auto plain = to_integer(text)) return *plain;
  refuse_if_grouped(text);
  const auto [number, unit] = split_number(text);
  if (!unit.empty() || number != std::floor(number)) refuse(text, "is not a whole number", "write one such as 4096");
  if (std::abs(number) > kLargestSize) refuse(text, "is past the limit of 2^60", "check its exponent");
  return static_cast<std::int64_t>(number);
}

std::int64_t parse_bytes(std::string_view text) {
  if (const auto plain = to_integer(text); plain && *plain <= kLargestSize) return *plain;
  refuse_if_grouped(text);
  auto [number, unit] = split_number(text);
  if (unit.size() > 1 && unit.ends_with('b') && unit[0] >= 'A' && unit[0] <= 'Z') {
    refuse(text, "could mean bits or bytes", "write bytes with a capital B, as in \"1 GB\" or \"1 GiB\"");
  }
  const bool named = strip(unit, {"bytes", "byte", "b"}) || unit.empty() || unit.ends_with('i');
  const auto factor = size_prefix(unit);
  if (!named || !factor) refuse(text, "is not a size", "write one such as \"512 MiB\", \"4 GB\" or a number of bytes");
  const long double bytes = number * *factor;
  if (std::abs(bytes) > kLargestSize) refuse(text, "is past the limit of 1 EiB", "check its exponent and unit");
  if (*factor == 1 && bytes != std::floor(bytes))
    refuse(text, "is not a whole number of bytes", "add its unit, as in GiB");
  return std::llround(bytes);
}

double parse_seconds(std::string_view text) {
  auto [number, unit] = split_number(text);
  if (unit.empty() && number == 0) return 0;
  if (unit.empty()) refuse(text, "has no unit", fmt::format("write \"{0} s\", \"{0} ms\" or \"{0} us\"", trim(text)));
  auto factor = factor_of(unit, kTimes);
  if (!factor) factor = factor_of(unit, kTimeSpellings);
  if (!factor && strip(unit, {"s"})) factor = unit == "min" ? 60 : factor_of(unit, kTimeSpellings);
  if (!factor) refuse(text, "is not a time", "its units are ps, ns, us, ms, s, min, h, days and weeks");
  return static_cast<double>(number * *factor);
}

double parse_bytes_per_second(std::string_view text) {
  auto [number, unit] = split_number(text);
  const std::string hint =
      fmt::format("write \"{0} GB/s\" for bytes or \"{0} Gb/s\" for bits", exact_number(static_cast<double>(number)));
  if (unit.empty()) refuse(text, "has no unit", hint);
  if (unit.size() == 4 && unit.ends_with("b/s") && unit == lower_case(unit))
    refuse(text, "could mean bits or bytes", hint);
  if (!strip(unit, {"/sec", "/s", "ps"})) refuse(text, "is not a rate", hint);
  const bool bits = strip(unit, {"bits", "bit"}) || (unit.ends_with('b') && strip(unit, {"b"}));
  const bool named = bits || strip(unit, {"bytes", "byte", "b"});
  const auto factor = size_prefix(trim(unit));
  if (!named || !factor) refuse(text, "is not a rate", hint);
  return static_cast<double>(number * *factor / (bits ? 8 : 1));
}

double parse_metric(std::string_view text, std::string_view unit) {
  auto [number, typed] = split_number(text);
  const bool named = typed.empty() || (unit == "op/s" ? strip(typed, {"flop/s", "flops", "op/s", "ops"})
                                                      : strip(typed, {lower_case(unit)}));
  const auto factor = typed == "m" ? std::nullopt : factor_of(typed, kMetric);
  if (!named || !factor)
    refuse(text, fmt::format("is not in {}", unit), fmt::format("write one such as \"2 k{}\"", unit));
  return static_cast<double>(number * *factor);
}

std::string format_bytes(double bytes) { return rounded(bytes, kBinary, "B"); }
std::string format_seconds(double seconds) { return seconds == 0 ? "0 s" : rounded(seconds, kTimes, ""); }
std::string format_metric(double value, std::string_view unit) { return rounded(value, kMetric, unit); }

std::string format_count(std::int64_t count) {
  std::string text = std::to_string(count);
  for (int at = static_cast<int>(text.size()) - 3; at > (count < 0 ? 1 : 0); at -= 3) text.insert(at, ",");
  return text;
}

std::string format_count(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string exact_number(double value) {
  return value == std::floor(value) && std::abs(value) < 0x1p63 ? fmt::format("{:.0f}", value)
                                                                : fmt::format("{}", value);
}

std::string exact_bytes(std::int64_t bytes) {
  std::string shortest = fmt::format("{} B", bytes);
  for (const auto& scales : {std::span(kMetric), std::span(kBinary)}) {
    for (const Scale& scale : scales) {
      const auto factor = static_cast<std::int64_t>(scale.factor);
      const std::string text = fmt::format("{} {}B", bytes / factor, scale.name);
      if (bytes % factor == 0 && text.size() < shortest.size()) shortest = text;
    }
  }
  return shortest;
}

std::string exact_seconds(double seconds) { return seconds == 0 ? "0 s" : exact(seconds, kTimes, "", "s"); }
std::string exact_metric(double value, std::string_view unit) { return exact(value, kMetric, unit, unit); }

}  // namespace podsim
