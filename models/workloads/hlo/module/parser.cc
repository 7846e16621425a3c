#include "models/workloads/hlo/module/parser.h"

#include <fmt/format.h>

#include <optional>

#include "engine/base/text.h"
#include "models/workloads/hlo/module/kernel_names.h"
#include "models/workloads/hlo/module/scanner.h"

namespace podsim::hlo {
namespace {

// PyTorch/XLA saves each graph that it runs between two marks. Returns the longest, or all the text if it has no mark.
std::string_view find_module_text(Module& module) {
  constexpr std::string_view kBegin = "## BEGIN_GRAPH";
  const std::string_view text = module.text;
  if (trim(text.substr(0, 64)).starts_with("HloModule")) return text;
  std::optional<std::string_view> longest;
  for (std::size_t at = text.find(kBegin); at != std::string_view::npos; at = text.find(kBegin, at)) {
    const std::size_t begin = at + kBegin.size();
    at = text.find("## END_GRAPH", begin);
    const std::string_view graph = text.substr(begin, at - begin);
    module.other_graphs += longest ? 1 : 0;
    if (!longest || graph.size() > longest->size()) longest = graph;
  }
  return longest.value_or(text);
}

class Parser {
 public:
  explicit Parser(Module& module) : module_(module), scanner_(module, find_module_text(module)) {}

  void run() {
    header();
    for (scanner_.skip_space(); !scanner_.at_end(); scanner_.skip_space()) {
      std::string_view name = scanner_.name();
      if (name == "FileNames" || name == "FunctionNames" || name == "FileLocations" || name == "StackFrames") {
        table(name);
        continue;
      }
      const bool is_entry = name == "ENTRY";
      computation(is_entry ? scanner_.name() : name);
      if (is_entry) module_.entry = static_cast<int>(module_.computations.size()) - 1;
    }
    if (module_.entry < 0) scanner_.fail("an ENTRY computation");
    module_.has_tiles = scanner_.saw_tiles();
    entry_layout();
    note_callers_of_kernels(module_);
  }

 private:
  using Ids = std::unordered_map<std::string_view, int>;  // Of a computation's instructions, by name.

  void header() {
    scanner_.skip_space();
    if (is_stablehlo(scanner_.rest()))
      throw module_.error(scanner_.rest(), "this is StableHLO, which is not yet partitioned", kRecipe);
    if (!scanner_.accept("HloModule"))
      throw module_.error(scanner_.rest(), "this is not HLO text, which begins with \"HloModule\"", kRecipe);
    scanner_.balanced(",\n");
    module_.attributes = attributes();
  }

  // As in {(f32[8]{0}, f32[8]{0:S(5)})->f32[8]{0}}. It matters only where it puts arrays on the host, in S(5).
  void entry_layout() {
    const std::string_view text = module_.attributes["entry_computation_layout"];
    if (text.find("S(5)") == std::string_view::npos) return;
    Scanner scanner(module_, text);
    scanner.expect("{");
    const ValueShape parameters = scanner.shape();
    scanner.expect("->");
    module_.set_entry_layout(parameters, scanner.shape());
  }

  // Rows such as `3 {file_name_id=1 line=138}`. Each table refers only to those before it.
  void table(std::string_view name) {
    for (scanner_.skip_space(); scanner_.peek() >= '0' && scanner_.peek() <= '9'; scanner_.skip_space()) {
      const std::int64_t id = to_integer(scanner_.name()).value_or(0);
      const std::string_view row = trim(scanner_.rest_of_line());
      const auto reference = [&](std::string_view key) { return to_integer(nested_value(row, key)).value_or(0); };
      if (name == "FileNames" && row.size() >= 2) files_[id] = row.substr(1, row.size() - 2);
      if (name == "FileLocations")
        locations_[id] = fmt::format("{}:{}", files_[reference("file_name_id")], reference("line"));
      if (name == "StackFrames")
        module_.frames.add(id, locations_[reference("file_location_id")], reference("parent_frame_id"));
    }
  }

  void computation(std::string_view name) {
    scanner_.skip_space();
    if (scanner_.accept("(")) {
      scanner_.balanced("");
      scanner_.expect(")");
      scanner_.expect("->");
      scanner_.shape();
    }
    scanner_.expect("{");
    Computation computation{name};
    Ids ids;
    for (scanner_.skip_space(); !scanner_.accept("}"); scanner_.skip_space()) {
      const bool is_root = scanner_.accept("ROOT ");
      const int id = append(instruction(computation, ids), computation, ids);
      if (is_root) computation.root = id;
    }
    attributes();
    module_.add(std::move(computation));
  }

  static int append(Instruction instruction, Computation& computation, Ids& ids) {
    const int id = static_cast<int>(computation.instructions.size());
    ids[computation.instructions.emplace_back(std::move(instruction)).name] = id;
    return id;
  }

  Instruction instruction(Computation& computation, Ids& ids) {
    Instruction instruction{.name = scanner_.name()};
    scanner_.expect("=");
    instruction.shape = scanner_.shape();
    instruction.opcode = scanner_.name();
    scanner_.expect("(");
    if (instruction.opcode == "constant" || instruction.opcode == "parameter")
      instruction.literal = trim(scanner_.balanced(""));
    for (scanner_.skip_space(); !scanner_.accept(")"); scanner_.skip_space()) {
      if (!instruction.operands.empty()) scanner_.expect(",");
      instruction.operands.push_back(operand(computation, ids));
    }
    instruction.attributes = attributes();
    return instruction;
  }

  // A name, perhaps after its shape.
  int operand(Computation& computation, Ids& ids) {
    const std::string_view text = trim(scanner_.balanced(","));
    if (scanner_.at_end()) scanner_.fail("\")\"");
    const std::string_view name = text.substr(text.find_last_of(" %/\n") + 1);
    const auto found = ids.find(name);
    if (found != ids.end()) return found->second;
    if (const std::optional<int> element = tuple_element(name, computation, ids)) return *element;
    throw module_.error(name, fmt::format("operand {} is not defined before this line", in_quotes(name)),
                        "dump the module again; part of it is missing");
  }

  // Newer dumps write an element of a tuple as "tuple#1", or "tuple#1#0", and leave its get-tuple-element out.
  static std::optional<int> tuple_element(std::string_view name, Computation& computation, Ids& ids) {
    std::size_t mark = name.find('#');
    const auto tuple = ids.find(name.substr(0, mark));
    if (tuple == ids.end()) return std::nullopt;
    int id = tuple->second;
    while (mark != std::string_view::npos) {
      const std::size_t next = name.find('#', mark + 1);
      const std::string_view whole = name.substr(0, next);
      const std::string_view digits = whole.substr(mark + 1);
      const std::vector<ValueShape>& elements = computation.instructions[id].shape.elements;
      const std::int64_t index = to_integer(digits).value_or(-1);
      if (index < 0 || index >= std::ssize(elements)) return std::nullopt;
      Instruction element{.name = whole, .opcode = "get-tuple-element", .shape = elements[index], .operands = {id}};
      element.attributes.all.emplace_back("index", digits);
      id = append(std::move(element), computation, ids);
      mark = next;
    }
    return id;
  }

  Attributes attributes() {
    scratch_.clear();
    for (scanner_.skip_blanks(); scanner_.accept(","); scanner_.skip_blanks()) {
      const std::string_view key = scanner_.name();
      scanner_.expect("=");
      scratch_.emplace_back(key, trim(scanner_.balanced(",\n")));
    }
    return {scratch_};
  }

  Module& module_;
  Scanner scanner_;
  std::unordered_map<std::int64_t, std::string_view> files_;
  std::unordered_map<std::int64_t, std::string> locations_;
  std::vector<std::pair<std::string_view, std::string_view>> scratch_;
};

}  // namespace

bool is_stablehlo(std::string_view content) {
  const std::string_view start = trim(content);
  return start.starts_with("module ") || start.starts_with("#loc") || start.starts_with("ML\xefR");
}

Module parse_module(std::string_view text, std::string file) {
  Module module{.file = std::move(file), .text = text};
  Parser(module).run();
  return module;
}

}  // namespace podsim::hlo
