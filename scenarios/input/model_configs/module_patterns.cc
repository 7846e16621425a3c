#include "scenarios/input/model_configs/module_patterns.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <fmt/format.h>
#include <pcre2.h>

#include <algorithm>

#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr std::size_t kMostExpressions = 5000;
constexpr int kMostSteps = 100000;  // Of one match, so that no pattern hangs a run.

PCRE2_SPTR units_of(const std::string& text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

// A leading .* is a regular expression's, and not a dot.
std::string expression_of_glob(std::string glob) {
  if (glob.starts_with(".*")) glob.erase(0, 1);
  return replace_all(replace_all(replace_all(std::move(glob), ".", "\\."), "*", ".*"), "?", ".");
}

}  // namespace

class ModulePatterns::Expression {
 public:
  Expression(const std::string& text, std::uint32_t options, Document::Place place)
      : text_(text), place_(std::move(place)) {
    const std::string limited = fmt::format("(*LIMIT_MATCH={}){}", kMostSteps, text);
    int error = 0;
    PCRE2_SIZE offset = 0;
    code_.reset(pcre2_compile(units_of(limited), limited.size(), options, &error, &offset, nullptr));
    if (!code_ || !match_)
      throw InputError(place_.location(), "this is no regular expression", "check its brackets and backslashes");
  }

  bool matches(const std::string& name) const {
    // A pattern for v_proj does not mean qkv_proj, which few checkpoints have.
    for (const auto& [fused, word] :
         {std::pair("qkv_proj", "qkv"), {"qkv_a_proj", "qkv"}, {"gate_up_proj", "gate_up"}}) {
      if (name.ends_with(fused) && text_.find(word) == std::string::npos) return false;
    }
    const int found = pcre2_match(code_.get(), units_of(name), name.size(), 0, 0, match_.get(), nullptr);
    if (found >= 0 || found == PCRE2_ERROR_NOMATCH) return found >= 0;
    throw InputError(place_.location(), "this pattern takes too long to match", "write it without nested repeats");
  }

 private:
  std::string text_;
  Document::Place place_;
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code_{nullptr, pcre2_code_free};
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match_{pcre2_match_data_create(1, nullptr),
                                                                             pcre2_match_data_free};
};

void ModulePatterns::add(std::string text, Style style, const Document::Place& place) {
  const int number = count_++;
  const auto add_expression = [&](const std::string& expression, std::uint32_t options) {
    if (expressions_.size() == kMostExpressions)
      throw InputError(place.location(), "the modules have over 5,000 patterns", "join some of them");
    expressions_.emplace_back(number, std::make_shared<const Expression>(expression, options, place));
  };
  if (style == Style::kWhole) return add_expression(text, PCRE2_ANCHORED | PCRE2_ENDANCHORED);
  if (style == Style::kFromStart) return add_expression(text, PCRE2_ANCHORED);
  if (text.starts_with("re:")) return add_expression(text.substr(3), PCRE2_ANCHORED);

  const auto has_any = [&](const char* letters) { return text.find_first_of(letters) != std::string::npos; };
  const auto add_between_dots = [&](const std::string& expression) {
    add_expression(fmt::format(R"((?:^|\.)(?:{})(?:\.|$))", expression), 0);
  };
  if (has_any("\\^$()[]|+")) return add_between_dots(text);
  if (style == Style::kSubstrings && !has_any("*?0123456789") && !text.empty())
    return add_expression(expression_of_glob(text), 0);
  if (text.ends_with('.')) text.pop_back();
  if (has_any("*?")) return add_between_dots(expression_of_glob(text));
  plain_.try_emplace(text.substr(text.starts_with('.') ? 1 : 0), number);
}

std::optional<int> ModulePatterns::first_match(std::span<const std::string> names) const {
  int first = count_;
  for (const std::string& name : names) {
    for (std::size_t begin = 0; begin < name.size(); begin = std::min(name.find('.', begin), name.size()) + 1) {
      for (std::size_t end = begin; end < name.size();) {
        end = std::min(name.find('.', end + 1), name.size());
        if (const auto known = plain_.find(name.substr(begin, end - begin)); known != plain_.end())
          first = std::min(first, known->second);
      }
    }
    for (const auto& [number, expression] : expressions_) {
      if (number < first && expression->matches(name)) first = number;
    }
  }
  return first < count_ ? std::optional(first) : std::nullopt;
}

}  // namespace podsim
