#include "models/workloads/hlo/module/scanner.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"

namespace podsim::hlo {
namespace {

constexpr int kDeepestTuple = 64;

bool is_name_char(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '.' || c == '-';
}

// As in {1,0:T(8,128)(2,1)E(4)S(1)}: dimensions from minor to major, tiles, E(bits) that each element
// is stored in, and the memory space.
ArrayLayout read_layout(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return {};
  const auto after = [&](std::string_view opening) {
    const std::size_t at = text.find(opening);
    return integers_in(at == std::string_view::npos ? "" : text.substr(at, text.find(')', at) - at));
  };
  const auto first = [](const std::vector<std::int64_t>& values) { return values.empty() ? 0 : values[0]; };
  return {integers_in(text.substr(0, colon)), after("T("), first(after("E(")), first(after("S("))};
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
  if (accept("(")) {
    ValueShape tuple;
    if (depth == kDeepestTuple)
      throw module_.error(rest_, fmt::format("tuples nest past the limit of {}", kDeepestTuple), "flatten them");
    for (skip_space(); !accept(")"); skip_space()) {
      if (!tuple.elements.empty()) expect(",");
      tuple.add_element(shape(depth + 1));
    }
    return tuple;
  }
  const std::string_view type = name();
  expect("[");
  const std::string_view dimensions = balanced("");
  expect("]");
  const bool has_layout = accept("{");
  const ArrayLayout layout = has_layout ? read_layout(balanced("")) : ArrayLayout();
  if (has_layout) expect("}");
  saw_tiles_ = saw_tiles_ || !layout.tile.empty();
  return module_.array(type, integers_in(dimensions), layout, dimensions);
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
