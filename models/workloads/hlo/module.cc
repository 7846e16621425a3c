#include "models/workloads/hlo/module.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "engine/base/text.h"

namespace podsim::hlo {
namespace {

std::string_view bare(std::string_view name) {
  name = trim(name);
  return name.substr(name.starts_with('%') ? 1 : 0);
}

}  // namespace

double ValueShape::count_in_tiles(const ValueShape& block) const {
  double covered = block.count;
  for (const auto [dimension, length] : tile) {
    if (dimension >= block.dimensions.size() || covered == 0) continue;
    const auto side = static_cast<double>(block.dimensions[dimension]);
    covered *= std::ceil(side / length) * length / side;
  }
  return covered;
}

std::string_view Instruction::target() const {
  const std::string_view quoted = opcode == "custom-call" ? attributes["custom_call_target"] : std::string_view();
  return quoted.size() < 2 ? std::string_view() : quoted.substr(1, quoted.size() - 2);
}

InputError Module::error(std::string_view at, const std::string& problem, std::string hint) const {
  const bool is_inside = at.data() >= text.data() && at.data() <= text.data() + text.size();
  const std::string_view before = text.substr(0, is_inside ? at.data() - text.data() : 0);
  const auto line = static_cast<int>(std::count(before.begin(), before.end(), '\n')) + 1;
  const auto column = static_cast<int>(before.size() - (before.rfind('\n') + 1)) + 1;
  return {SourceLocation{file, line, column}, problem, std::move(hint)};
}

std::optional<int> Module::find_computation(std::string_view name) const {
  const auto found = computation_ids.find(bare(name));
  return found == computation_ids.end() ? std::nullopt : std::optional(found->second);
}

const Computation& Module::computation(std::string_view name) const {
  if (const auto id = find_computation(name)) return computations[*id];
  name = bare(name);
  throw error(name, fmt::format("there is no computation {}", in_quotes(name)),
              "dump the module again; part of it is missing");
}

std::string Module::source_of(const Instruction& instruction) const {
  const std::string_view metadata = instruction.attributes["metadata"];
  if (const std::string_view source = nested_value(metadata, "source_file"); !source.empty()) {
    return fmt::format("{}:{}", source, nested_value(metadata, "source_line"));
  }
  return frames.users_line(to_integer(nested_value(metadata, "stack_frame_id")).value_or(0));
}

std::vector<std::int64_t> integers_in(std::string_view text) {
  std::vector<std::int64_t> values;
  const char* end = text.data() + text.size();
  for (const char* at = text.data(); at < end;) {
    std::int64_t value = std::numeric_limits<std::int64_t>::max();  // Stays if the digits overflow.
    const char* next = std::from_chars(at, end, value).ptr;
    if (next != at) values.push_back(value);
    at = std::max(next, at + 1);
  }
  return values;
}

std::string_view nested_value(std::string_view text, std::string_view key) {
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    if (at > 0 && (std::isalnum(static_cast<unsigned char>(text[at - 1])) != 0 || text[at - 1] == '_')) continue;
    std::size_t begin = text.find_first_not_of("\\\" ", at + key.size());
    if (begin == std::string_view::npos || (text[begin] != '=' && text[begin] != ':')) continue;
    begin = text.find_first_not_of(" \\", begin + 1);
    if (begin == std::string_view::npos) break;
    if (text[begin] != '"') return text.substr(begin, text.find_first_of(" ,}\r\n\\", begin) - begin);
    std::string_view value = text.substr(begin + 1, text.find('"', begin + 1) - begin - 1);
    if (value.ends_with('\\')) value.remove_suffix(1);
    return value;
  }
  return {};
}

}  // namespace podsim::hlo
