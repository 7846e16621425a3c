#include "models/workloads/hlo/scanner.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim::hlo {
namespace {

constexpr int kDeepestTuple = 64;
constexpr std::size_t kHighestRank = 64;

bool is_name_char(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '.' || c == '-';
}

// The first number in a type's name is its width, as in bf16, s4 and f8e4m3fn.
std::optional<double> bits_of(std::string_view type) {
  if (type == "pred") return 8;
  if (type == "token" || type == "opaque") return 0;
  const std::size_t first = type.find_first_of("123456789");
  if (first == 0 || first > 2) return std::nullopt;
  const auto bits = to_integer(type.substr(first, type.find_first_not_of("0123456789", first) - first));
  return bits && *bits <= 128 ? std::optional<double>(*bits) : std::nullopt;
}

std::string_view in_parentheses(std::string_view text, std::string_view opening) {
  const std::size_t at = text.find(opening);
  return at == std::string_view::npos ? "" : text.substr(at, text.find(')', at) - at);
}

}  // namespace

std::string_view Scanner::take(std::size_t length) {
  const std::string_view taken = rest_.substr(0, length);
  rest_.remove_prefix(taken.size());
  return taken;
}

void Scanner::skip(bool newlines) {
  while (!rest_.empty()) {
    const char c = rest_.front();
    if (c == ' ' || c == '\t' || c == '\r' || (newlines && c == '\n')) {
      rest_.remove_prefix(1);
    } else if (rest_.starts_with("/*")) {
      take(rest_.find("*/", 2));
      take(2);
    } else if (rest_.starts_with("//")) {
      take(rest_.find('\n'));
    } else {
      return;
    }
  }
}

bool Scanner::accept(std::string_view token) {
  if (!rest_.starts_with(token)) return false;
  rest_.remove_prefix(token.size());
  return true;
}

void Scanner::expect(std::string_view token) {
  skip_space();
  if (!accept(token)) fail(in_quotes(token));
}

std::string_view Scanner::name() {
  skip_space();
  accept("%");
  const std::string_view word = take(std::find_if_not(rest_.begin(), rest_.end(), is_name_char) - rest_.begin());
  if (word.empty()) fail("a name");
  return word;
}

std::string_view Scanner::rest_of_line() { return take(rest_.find('\n')); }

std::string_view Scanner::balanced(std::string_view stops) {
  int depth = 0;
  std::size_t at = 0;
  for (; at < rest_.size(); ++at) {
    const char c = rest_[at];
    if (depth == 0 && stops.find(c) != std::string_view::npos) break;
    if (c == '"') {
      for (++at; at < rest_.size() && rest_[at] != '"'; ++at) at += rest_[at] == '\\' ? 1 : 0;
    } else if (c == '(' || c == '[' || c == '{') {
      ++depth;
    } else if ((c == ')' || c == ']' || c == '}') && depth-- == 0) {
      break;
    }
  }
  return take(at);
}

ValueShape Scanner::shape(int depth) {
  skip_space();
  ValueShape shape;
  if (accept("(")) {
    if (depth == kDeepestTuple)
      throw module_.error(rest_, fmt::format("tuples nest past the limit of {}", kDeepestTuple), "flatten them");
    for (skip_space(); !accept(")"); skip_space()) {
      if (!shape.elements.empty()) expect(",");
      const ValueShape& element = shape.elements.emplace_back(this->shape(depth + 1));
      shape.count += element.count;
      shape.bytes += element.bytes;
      shape.padded_bytes += element.padded_bytes;
    }
    return shape;
  }
  shape.type = name();
  const auto bits = bits_of(shape.type);
  if (!bits && !at_end())
    throw module_.error(shape.type, fmt::format("{} is not an element type", in_quotes(shape.type)),
                        "expected one such as bf16 or s32");
  expect("[");
  const std::string_view dimensions = balanced("");
  expect("]");
  shape.dimensions = integers_in(dimensions);
  shape.count = 1;
  double extent = 1;  // As if no side were zero, so that no product of sides can overflow.
  for (const std::int64_t side : shape.dimensions) {
    shape.count *= static_cast<double>(side);
    extent *= std::max(1.0, static_cast<double>(side));
  }
  if (dimensions.find_first_of("-?") != std::string_view::npos)
    throw module_.error(dimensions, "a side has no known length", "compile with fixed shapes");
  if (extent > 0x1p50 || shape.dimensions.size() > kHighestRank) {
    throw module_.error(dimensions, "this array is past the limit of 2^50 elements or 64 dimensions",
                        "check its shape");
  }
  shape.padded_bytes = shape.bytes = std::ceil(shape.count * *bits / 8);
  if (accept("{")) {
    apply_layout(balanced(""), *bits, shape);
    expect("}");
  }
  return shape;
}

// As in {1,0:T(8,128)(2,1)E(4)S(1)}: dimensions from minor to major, tiles, E(bits) that each element
// is stored in, and the memory space.
void Scanner::apply_layout(std::string_view layout, double bits, ValueShape& shape) {
  constexpr std::int64_t kHostSpace = 5;
  constexpr std::int64_t kLargestTile = 1 << 16;
  const std::size_t colon = layout.find(':');
  if (colon == std::string_view::npos) return;
  if (const auto space = integers_in(in_parentheses(layout, "S(")); !space.empty() && space[0] != 0) {
    shape.space = space[0] == kHostSpace ? MemorySpace::kHost : MemorySpace::kOnChip;
  }
  if (const auto stored = integers_in(in_parentheses(layout, "E("));
      !stored.empty() && stored[0] > 0 && stored[0] <= 128)
    bits = static_cast<double>(stored[0]);
  const std::vector<std::int64_t> tile = integers_in(in_parentheses(layout, "T("));
  const std::vector<std::int64_t> minor_first = integers_in(layout.substr(0, colon));
  saw_tiles_ = saw_tiles_ || !tile.empty();
  double count = shape.count;
  for (std::size_t i = 0; i < tile.size() && count > 0; ++i) {
    const std::int64_t multiple = tile[tile.size() - 1 - i];
    const bool is_real = i < minor_first.size() && static_cast<std::size_t>(minor_first[i]) < shape.dimensions.size();
    const std::int64_t side = is_real ? shape.dimensions[minor_first[i]] : 1;
    if (multiple < 1 || multiple > kLargestTile) continue;
    if (is_real && i < shape.tile.size())
      shape.tile[i] = {static_cast<std::uint8_t>(minor_first[i]), static_cast<int>(multiple)};
    const std::int64_t tiles = (side + multiple - 1) / multiple;
    count = count / static_cast<double>(side) * static_cast<double>(tiles * multiple);
  }
  shape.padded_bytes = std::min(std::ceil(count * bits / 8), 0x1p56);
}

void Scanner::fail(const std::string& expected) const {
  if (trim(rest_).empty()) {
    throw module_.error(
        rest_, module_.entry < 0 ? "the file ends early, before its ENTRY computation is whole" : "the file ends early",
        "it was cut off: dump or copy the module again");
  }
  throw module_.error(rest_,
                      fmt::format("expected {}, but found {}", expected,
                                  in_quotes(rest_.substr(0, std::min<std::size_t>(24, rest_.find('\n'))))),
                      "podsim reads HLO text as XLA dumps it; see docs/hlo.md");
}

}  // namespace podsim::hlo
