#include "engine/base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <locale>
#include <numeric>

namespace podsim {
namespace {

constexpr std::size_t kLongestQuote = 80;

}  // namespace

std::string lower_case(std::string_view text) {
  // Boost's to_lower would look the facet up again for each letter.
  static const auto& ascii = std::use_facet<std::ctype<char>>(std::locale::classic());
  std::string lower(text);
  ascii.tolower(lower.data(), lower.data() + lower.size());
  return lower;
}

std::string_view trim(std::string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  const auto rest = boost::trim_copy_if(boost::make_iterator_range(text), is_blank);
  return {rest.begin(), rest.end()};
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  boost::split(parts, text, [separator](char c) { return c == separator; });
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  boost::replace_all(text, from, to);
  return text;
}

std::optional<std::int64_t> to_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string spelling_key(std::string_view name) {
  std::string key = lower_case(trim(name));
  std::erase_if(key, [](char c) { return c == '_' || c == '-' || c == ' '; });
  return key;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    std::size_t diagonal = row[0];
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replace = diagonal + (a[i - 1] == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

namespace {

// Ranks the choices by the bigrams that they share with `key`, which tolerates extra words.
std::vector<std::string> most_alike(const std::string& key, std::vector<std::string> choices) {
  constexpr std::size_t kShown = 4;
  const auto unlikeness = [&](const std::string& choice) {
    const std::string own = spelling_key(choice);
    double shared = 0;
    for (std::size_t i = 0; i + 1 < own.size(); ++i) shared += key.find(own.substr(i, 2)) != std::string::npos ? 1 : 0;
    return -shared / static_cast<double>(own.size() + key.size() + 1);
  };
  std::ranges::stable_sort(choices, {}, unlikeness);
  choices.resize(std::min(kShown, choices.size()));
  return choices;
}

}  // namespace

std::string suggest(std::string_view name, const std::vector<std::string>& choices) {
  constexpr std::size_t kMostListed = 24;
  const std::string key = spelling_key(name.substr(0, kLongestQuote));
  const std::string* nearest = nullptr;
  std::size_t least = std::max<std::size_t>(1, (key.size() + 1) / 3) + 1;
  for (const std::string& choice : choices) {
    const std::string own = spelling_key(choice);
    const std::size_t distance = edit_distance(key, own);
    // A name is more often cut short than mistyped: "v6" means "v6e", and not "v1".
    const bool wins_tie =
        distance == least && nearest != nullptr && own.starts_with(key) && !spelling_key(*nearest).starts_with(key);
    if ((distance < least && distance < key.size()) || wins_tie) {
      least = distance;
      nearest = &choice;
    }
  }
  if (nearest != nullptr) return fmt::format("did you mean {}?", in_quotes(*nearest));
  if (choices.empty()) return "there is none to choose from";
  if (choices.size() <= kMostListed) return "choose from: " + join(choices);
  return "the nearest are " + join(most_alike(key, choices));
}

std::string printable(std::string_view text) {
  std::string shown(text);
  for (std::size_t i = 0; i < shown.size(); ++i) {
    const auto byte = static_cast<unsigned char>(shown[i]);
    if (byte < ' ' || byte == 0x7f) shown[i] = ' ';
    if (byte >= 0x80 && byte < 0xa0 && i > 0 && shown[i - 1] == '\xc2') shown.replace(i - 1, 2, "  ");  // C1, in UTF-8.
  }
  return shown;
}

std::string printable_lines(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) lines.push_back(printable(line));
  return join(lines, "\n");
}

std::string in_quotes(std::string_view text) {
  std::size_t end = std::min(text.size(), kLongestQuote);
  while (end > 0 && end < text.size() && is_utf8_tail(text[end])) --end;
  return fmt::format("\"{}{}\"", printable(text.substr(0, end)), end < text.size() ? "..." : "");
}

}  // namespace podsim
