#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/base/errors.h"
#include "models/compiler/memory_space.h"
#include "models/workloads/hlo/module/stack_frames.h"

// An HLO module as its text has it. All views point into that text, or into `strings` if it comes from a proto.
namespace podsim::hlo {

using compiler::MemorySpace;

struct ValueShape {
  std::string_view type;  // Empty for a tuple.
  std::vector<std::int64_t> dimensions;
  std::vector<ValueShape> elements;
  double count = 0;  // Of numbers, through all elements.
  double bytes = 0;
  double padded_bytes = 0;  // With the layout's tiles.
  MemorySpace space = MemorySpace::kHbm;
  struct TileSide {
    std::uint8_t dimension = 0;
    int length = 1;
  };
  std::array<TileSide, 2> tile;

  bool is_tuple() const { return type.empty(); }
  bool is_float() const { return type.starts_with('f') || type == "bf16"; }
  void add_element(ValueShape element);

  // The arrays at the leaves of its tuples, or the array itself.
  std::vector<const ValueShape*> arrays() const;
  // A tuple's first element, or the array itself.
  const ValueShape& first() const { return elements.empty() ? *this : elements[0]; }

  // The numbers in the whole tiles that a block of this array covers, if it starts where a tile does.
  double count_in_tiles(const ValueShape& block) const;
};

struct ArrayLayout {
  std::vector<std::int64_t> minor_to_major;
  std::vector<std::int64_t> tile;
  std::int64_t element_bits = 0;  // As stored; zero for the width of the type.
  std::int64_t memory_space = 0;
};

struct Attributes {
  std::vector<std::pair<std::string_view, std::string_view>> all;

  // Empty if absent.
  std::string_view operator[](std::string_view key) const {
    for (const auto& [name, value] : all) {
      if (name == key) return value;
    }
    return {};
  }
};

struct Instruction {
  std::string_view name;
  std::string_view opcode;
  std::string_view literal;  // A constant's value, or a parameter's number.
  ValueShape shape;
  std::vector<int> operands;  // Indices of earlier instructions.
  Attributes attributes;

  // Of a custom call, without its quotes; else empty.
  std::string_view target() const;

  // The path of JAX's scopes, as in "jit(step)/mlp/dot_general". Empty if the module does not say.
  std::string_view scopes() const;
};

struct Computation {
  std::string_view name;
  std::vector<Instruction> instructions;
  int root = -1;

  const ValueShape& operand_shape(const Instruction& user, std::size_t i) const {
    return instructions[user.operands[i]].shape;
  }
};

struct Module {
  std::string file;
  std::string_view text;
  std::shared_ptr<const std::deque<std::string>> strings;  // Names, and attributes as "key=value".
  Attributes attributes;
  std::vector<Computation> computations;
  std::unordered_map<std::string_view, int> computation_ids;
  int entry = -1;
  bool has_tiles = false;
  StackFrames frames;
  std::optional<ValueShape> result_layout;  // From the header. Before compilation, only it gives the memory spaces.
  int other_graphs = 0;                     // How many more graphs a dump of PyTorch/XLA holds.

  // For the readers of text and of protos. Errors in the sides of an array are placed at `at`.
  ValueShape array(std::string_view type, std::vector<std::int64_t> sides, const ArrayLayout& layout,
                   std::string_view at) const;
  void add(Computation computation);
  void set_entry_layout(const ValueShape& parameters, ValueShape result);

  bool is_compiled() const { return attributes["is_scheduled"] == "true"; }

  // Whether a name or an attribute holds this text.
  bool mentions(std::string_view part) const;

  // An error at a place within the text.
  InputError error(std::string_view at, const std::string& problem, std::string hint) const;

  // The computation that a name within the text means.
  const Computation& computation(std::string_view name) const;
  std::optional<int> find_computation(std::string_view name) const;

  // What a `call` runs. Nothing for any other instruction.
  std::optional<int> callee_of(const Instruction& call) const;

  // The user's file and line; empty if the module does not say.
  std::string source_of(const Instruction& instruction) const;
};

// All integers in a piece of text, as in "{0,2}" or "2_2x1_1".
std::vector<std::int64_t> integers_in(std::string_view text);

// The digits that a text begins with, as a number.
std::optional<std::int64_t> leading_integer(std::string_view text);

// The value that follows a key in a nested attribute, as in `key="value"`, `key=3` or `"key":"3"`. Empty if absent.
std::string_view nested_value(std::string_view text, std::string_view key);

}  // namespace podsim::hlo
