#include "models/workloads/hlo/module/module.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "engine/base/text.h"
#include "models/workloads/hlo/module/async_ops.h"

namespace podsim::hlo {
namespace {

std::string_view bare(std::string_view name) {
  name = trim(name);
  return name.substr(name.starts_with('%') ? 1 : 0);
}

// The first number in a type's name is its width, as in bf16, s4 and f8e4m3fn.
std::optional<double> bits_of(std::string_view type) {
  if (type == "pred") return 8;
  if (type == "token" || type == "opaque") return 0;
  const std::size_t first = type.find_first_of("123456789");
  if (first == 0 || first > 2) return std::nullopt;
  const auto bits = leading_integer(type.substr(first));
  return bits && *bits <= 128 ? std::optional<double>(*bits) : std::nullopt;
}

void apply_layout(const ArrayLayout& layout, double bits, ValueShape& shape) {
  constexpr std::int64_t kHostSpace = 5;
  constexpr std::int64_t kLargestTile = 1 << 16;
  const auto& [minor_first, tile, stored_bits, space] = layout;
  if (space != 0) shape.space = space == kHostSpace ? MemorySpace::kHost : MemorySpace::kOnChip;
  if (stored_bits > 0 && stored_bits <= 128) bits = static_cast<double>(stored_bits);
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

bool has_host_array(const ValueShape& shape) {
  return shape.space == MemorySpace::kHost || std::ranges::any_of(shape.elements, has_host_array);
}

void copy_host_spaces(const ValueShape& from, ValueShape& to) {
  if (from.space == MemorySpace::kHost) to.space = from.space;
  for (std::size_t i = 0; i < std::min(from.elements.size(), to.elements.size()); ++i)
    copy_host_spaces(from.elements[i], to.elements[i]);
}

}  // namespace

void ValueShape::add_element(ValueShape element) {
  count += element.count;
  bytes += element.bytes;
  padded_bytes += element.padded_bytes;
  elements.push_back(std::move(element));
}

std::vector<const ValueShape*> ValueShape::arrays() const {
  if (!is_tuple()) return {this};
  std::vector<const ValueShape*> all;
  for (const ValueShape& element : elements) std::ranges::copy(element.arrays(), std::back_inserter(all));
  return all;
}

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

std::string_view Instruction::scopes() const { return nested_value(attributes["metadata"], "op_name"); }

ValueShape Module::array(std::string_view type, std::vector<std::int64_t> sides, const ArrayLayout& layout,
                         std::string_view at) const {
  const auto bits = bits_of(type);
  if (!bits)
    throw error(type, fmt::format("{} is not an element type", in_quotes(type)), "expected one such as bf16 or s32");
  if (at.find('?') != std::string_view::npos || std::ranges::any_of(sides, [](std::int64_t side) { return side < 0; }))
    throw error(at, "a side has no known length", "compile with fixed shapes");
  ValueShape shape{.type = type, .dimensions = std::move(sides), .count = 1};
  double extent = 1;  // As if no side were zero, so that no product of sides can overflow.
  for (const std::int64_t side : shape.dimensions) {
    shape.count *= static_cast<double>(side);
    extent *= std::max(1.0, static_cast<double>(side));
  }
  if (extent > 0x1p50 || shape.dimensions.size() > 64)
    throw error(at, "this array is past the limit of 2^50 elements or 64 dimensions", "check its shape");
  shape.bytes = std::ceil(shape.count * *bits / 8);
  apply_layout(layout, *bits, shape);
  return shape;
}

void Module::add(Computation computation) {
  if (computation.instructions.empty())
    throw error(computation.name, "this computation is empty", "dump the module again");
  if (computation.root < 0) computation.root = static_cast<int>(computation.instructions.size()) - 1;
  bind_late_operands(computation);
  computation.instructions.shrink_to_fit();
  computation_ids[computation.name] = static_cast<int>(computations.size());
  computations.push_back(std::move(computation));
}

void Module::set_entry_layout(const ValueShape& parameters, ValueShape result) {
  if (!has_host_array(parameters) && !has_host_array(result)) return;
  result_layout = std::move(result);
  for (Instruction& instruction : computations[entry].instructions) {
    const auto number = static_cast<std::size_t>(to_integer(instruction.literal).value_or(-1));
    if (instruction.opcode == "parameter" && number < parameters.elements.size())
      copy_host_spaces(parameters.elements[number], instruction.shape);
  }
}

bool Module::mentions(std::string_view part) const {
  const auto holds = [&](std::string_view own) { return own.find(part) != std::string_view::npos; };
  return strings ? std::ranges::any_of(*strings, holds) : holds(text);
}

InputError Module::error(std::string_view at, const std::string& problem, std::string hint) const {
  const bool is_inside = at.data() >= text.data() && at.data() <= text.data() + text.size();
  const std::string_view before = text.substr(0, is_inside ? at.data() - text.data() : 0);
  const auto line = static_cast<int>(std::ranges::count(before, '\n')) + 1;
  const auto column = static_cast<int>(before.size() - (before.rfind('\n') + 1)) + 1;
  return {SourceLocation{file, line, column}, problem, std::move(hint)};
}

std::optional<int> Module::find_computation(std::string_view name) const {
  const auto found = computation_ids.find(bare(name));
  return found == computation_ids.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int> Module::callee_of(const Instruction& call) const {
  return call.opcode == "call" ? find_computation(call.attributes["to_apply"]) : std::nullopt;
}

const Computation& Module::computation(std::string_view name) const {
  if (const auto id = find_computation(name)) return computations[*id];
  throw error(bare(name), fmt::format("there is no computation {}", in_quotes(bare(name))),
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

std::optional<std::int64_t> leading_integer(std::string_view text) {
  return to_integer(text.substr(0, text.find_first_not_of("0123456789")));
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
