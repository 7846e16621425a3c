#include "models/workloads/hlo/module/module_proto.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <limits>
#include <unordered_map>
#include <utility>

#include "engine/base/text.h"
#include "models/workloads/hlo/module/kernel_names.h"
#include "models/workloads/hlo/module/opcodes.h"

namespace podsim::hlo {
namespace {

using ProtoIntegers = google::protobuf::RepeatedField<std::int64_t>;

constexpr int kTupleType = 13;
constexpr int kTiledSharding = 3;
constexpr int kManualSharding = 4;

// By the numbers of XLA's PrimitiveType.
constexpr std::array<std::string_view, 37> kElementTypes = {
    "invalid",  "pred", "s8",       "s16",           "s32",        "s64",        "u8",      "u16",   "u32",    "u64",
    "f16",      "f32",  "f64",      "tuple",         "opaque",     "c64",        "bf16",    "token", "c128",   "f8e5m2",
    "f8e4m3fn", "s4",   "u4",       "f8e4m3b11fnuz", "f8e5m2fnuz", "f8e4m3fnuz", "s2",      "u2",    "f8e4m3", "f8e3m4",
    "s1",       "u1",   "f4e2m1fn", "f8e8m0fnu",     "invalid",    "f6e3m2fn",   "f6e2m3fn"};

// The algorithms of XLA's PrecisionConfig that take several passes. All others are costed by their operands' type.
std::string algorithm_text(int algorithm) {
  switch (algorithm) {
    case 7: return "dot_bf16_bf16_f32_x3";
    case 8: return "dot_bf16_bf16_f32_x6";
    case 10: return "dot_tf32_tf32_f32_x3";
    case 11: return "dot_f32_f32_f32";
    case 13: return "dot_bf16_bf16_f32_x9";
    default: return "";
  }
}

template <typename Items, typename Print>
std::string printed_list(const Items& items, std::string_view separator, const Print& print) {
  std::vector<std::string> parts;
  parts.reserve(items.size());
  for (const auto& item : items) parts.push_back(print(item));
  return join(parts, separator);
}

std::string braced(const ProtoIntegers& values) { return fmt::format("{{{}}}", fmt::join(values, ",")); }

std::string aliases_text(const google::protobuf::RepeatedPtrField<xla::Instruction::Alias>& aliases) {
  const auto print = [](const xla::Instruction::Alias& own) {
    return fmt::format("{}: ({}, {})", braced(own.output_index()), own.operand(), braced(own.operand_index()));
  };
  return aliases.empty() ? "" : "{" + printed_list(aliases, ", ", print) + "}";
}

std::string identifier(std::string name) {
  std::replace_if(
      name.begin(), name.end(), [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  return name;
}

std::string string_literal(const std::string& text) {
  return '"' + replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\"") + '"';
}

template <typename Integer>
std::string packed_integer_text(const std::string& bytes) {
  if (bytes.size() != sizeof(Integer)) return "{...}";
  unsigned bits = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) bits |= unsigned{static_cast<unsigned char>(bytes[i])} << 8 * i;
  return std::to_string(static_cast<Integer>(bits));
}

// Only integer scalars matter: they give loops their trip counts.
std::string literal_text(const xla::Instruction& constant) {
  const xla::Instruction::Literal& literal = constant.literal();
  if (literal.s32s_size() == 1) return std::to_string(literal.s32s(0));
  if (literal.s64s_size() == 1) return std::to_string(literal.s64s(0));
  if (literal.u32s_size() == 1) return std::to_string(literal.u32s(0));
  if (literal.u64s_size() == 1) return std::to_string(literal.u64s(0));
  if (literal.preds_size() == 1) return literal.preds(0) ? "true" : "false";
  if (literal.has_s8s()) return packed_integer_text<std::int8_t>(literal.s8s());
  if (literal.has_u8s()) return packed_integer_text<std::uint8_t>(literal.u8s());
  if (literal.has_s16s()) return packed_integer_text<std::int16_t>(literal.s16s());
  if (literal.has_u16s()) return packed_integer_text<std::uint16_t>(literal.u16s());
  return "{...}";
}

// Empty unless it is a permute in place.
std::string permuted_slices_text(const xla::Instruction& instruction) {
  const ProtoIntegers& sides = instruction.dynamic_slice_sizes();
  const xla::Shape* array = &instruction.shape();
  while (!array->tuple_shapes().empty()) array = &array->tuple_shapes(0);
  const int rank = array->dimensions_size();
  if (!instruction.opcode().starts_with("collective-permute") || rank == 0 || sides.size() < rank) return "";
  std::vector<std::string> slices;
  for (auto first = sides.begin(); sides.end() - first >= rank; first += rank)
    slices.push_back(braced({first, first + rank}));
  return "{" + join(slices, ",") + "}";
}

std::string window_text(const xla::Instruction::Window& window) {
  using Dimension = xla::Instruction::Window::Dimension;
  const auto each = [&](std::int64_t (Dimension::*field)() const) {
    return printed_list(window.dimensions(), "x", [&](const Dimension& own) { return std::to_string((own.*field)()); });
  };
  const std::string pads = printed_list(window.dimensions(), "x", [](const Dimension& own) {
    return fmt::format("{}_{}", own.padding_low(), own.padding_high());
  });
  return fmt::format("{{size={} stride={} pad={} lhs_dilate={} rhs_dilate={}}}", each(&Dimension::size),
                     each(&Dimension::stride), pads, each(&Dimension::base_dilation),
                     each(&Dimension::window_dilation));
}

// One part of "b01f_01io->b01f".
std::string dimension_labels(std::string_view letters, std::int64_t first, std::int64_t second,
                             const ProtoIntegers& spatial) {
  std::string labels(spatial.size() + 2, '?');
  const auto put = [&](std::int64_t at, char label) {
    if (at >= 0 && at < std::ssize(labels)) labels[at] = label;
  };
  put(first, letters[0]);
  put(second, letters[1]);
  for (int i = 0; i < std::min(spatial.size(), 10); ++i) put(spatial[i], static_cast<char>('0' + i));
  return labels;
}

std::string mesh_groups_text(const xla::Instruction::MeshGroups& groups) {
  int index = 0;
  const std::string axes = printed_list(
      groups.mesh().axes(), ",", [&](const auto& axis) { return fmt::format("'axis{}'={}", index++, axis.size()); });
  const std::string varied = printed_list(groups.axes(), ",", [](const auto& axis) {
    return fmt::format("'axis{}'{}", axis.index(),
                       axis.has_part() ? fmt::format(":({}){}", axis.part().pre_size(), axis.part().size()) : "");
  });
  const ProtoIntegers& ids = groups.mesh().device_ids();
  return fmt::format("mesh[{}]{} {{{}}}", axes,
                     ids.empty() ? "" : fmt::format(", device_ids=({})", fmt::join(ids, ",")), varied);
}

// Empty if the instruction has none.
std::string replica_groups_text(const xla::Instruction& instruction) {
  if (instruction.has_mesh_groups()) return mesh_groups_text(instruction.mesh_groups());
  if (instruction.has_iota_groups() || instruction.device_list().has_iota()) {
    const auto& iota = instruction.has_iota_groups() ? instruction.iota_groups() : instruction.device_list().iota();
    return fmt::format("[{},{}]<=[{}]T({})", iota.groups(), iota.group_size(), fmt::join(iota.reshape(), ","),
                       fmt::join(iota.transpose(), ","));
  }
  const auto& listed =
      instruction.has_device_list() ? instruction.device_list().groups() : instruction.replica_groups();
  if (listed.empty() && !instruction.has_device_list()) return "";
  return "{" + printed_list(listed, ",", [](const xla::Integers& group) { return braced(group.values()); }) + "}";
}

std::string frontend_attributes_text(const xla::Instruction::FrontendAttributes& attributes) {
  if (attributes.entries().empty()) return "";
  const auto print = [](const auto& entry) { return identifier(entry.key()) + "=" + string_literal(entry.value()); };
  return "{" + printed_list(attributes.entries(), ",", print) + "}";
}

// Without the order of its devices, which nothing reads.
std::string sharding_text(const xla::Instruction::Sharding& sharding) {
  if (!sharding.elements().empty()) return "{" + printed_list(sharding.elements(), ", ", sharding_text) + "}";
  const auto name_of_type = [](int type) { return std::string(type == kManualSharding ? "manual" : "replicated"); };
  if (sharding.type() != kTiledSharding) return sharding.ByteSizeLong() == 0 ? "{replicated}" : "{unknown}";
  std::string last = sharding.last_tile_replicates() ? " last_tile_dim_replicate" : "";
  if (!sharding.last_tile_types().empty())
    last = " last_tile_dims={" + printed_list(sharding.last_tile_types(), ", ", name_of_type) + "}";
  return fmt::format("{{devices=[{}]{}}}", fmt::join(sharding.tiles(), ","), last);
}

StackFrames frames_of(const xla::Module::StackFrames& stack) {
  const auto is_in = [](int id, const auto& table) { return id >= 1 && id <= table.size(); };
  StackFrames frames;
  for (int i = 0; i < stack.frames_size(); ++i) {
    if (!is_in(stack.frames(i).location_id(), stack.locations())) continue;
    const auto& location = stack.locations(stack.frames(i).location_id() - 1);
    if (!is_in(location.file_name_id(), stack.file_names())) continue;
    frames.add(i + 1, fmt::format("{}:{}", stack.file_names(location.file_name_id() - 1), location.line()),
               stack.frames(i).parent_id());
  }
  return frames;
}

// Attributes are spelt as in HLO text, since a Module holds them so.
class ModuleBuilder {
 public:
  ModuleBuilder(const xla::Module& proto, std::string file)
      : proto_(proto),
        module_{.file = std::move(file), .strings = strings_, .frames = frames_of(proto.stack_frames())} {
    for (const xla::Computation& computation : proto.computations())
      computation_names_[computation.id()] = identifier(computation.name());
    for (const auto& sequence : proto.schedule().sequences())
      schedules_[sequence.computation_id()] = sequence.instruction_ids().values();
  }

  Module run() {
    read_header();
    for (const xla::Computation& computation : proto_.computations()) {
      if (computation.id() == proto_.entry_computation_id())
        module_.entry = static_cast<int>(module_.computations.size());
      module_.add(build(computation));
    }
    if (module_.entry < 0) throw module_.error({}, "this module has no entry computation", "dump the module again");
    module_.has_tiles = saw_tiles_;
    if (const xla::Module::ProgramShape& layout = proto_.entry_layout(); layout.has_result())
      module_.set_entry_layout(tuple_of(layout.parameters()), shape_of(layout.result()));
    note_callers_of_kernels(module_);
    return std::move(module_);
  }

 private:
  // Newer modules put the computation's id in the high bits of an instruction's, but not everywhere.
  static std::uint32_t local_id(std::int64_t id) { return static_cast<std::uint32_t>(id); }

  std::string_view keep(std::string text) { return strings_->emplace_back(std::move(text)); }

  void attribute(std::string_view key, const std::string& value) {
    if (!value.empty())
      attributes_.all.emplace_back(key, keep(fmt::format("{}={}", key, value)).substr(key.size() + 1));
  }
  void attribute(std::string_view key, const ProtoIntegers& values) {
    if (!values.empty()) attribute(key, braced(values));
  }
  void attribute(std::string_view key, std::int64_t count) {
    if (count > 0) attribute(key, std::to_string(count));
  }

  bool has_collectives() const {
    return std::ranges::any_of(proto_.computations(), [](const xla::Computation& computation) {
      return std::ranges::any_of(computation.instructions(), [](const xla::Instruction& instruction) {
        return collective_kind(instruction.opcode()).has_value() ||
               (instruction.opcode() == "send" && !instruction.is_host_transfer());
      });
    });
  }

  void read_header() {
    if (proto_.has_schedule()) attribute("is_scheduled", "true");
    // A proto lists all devices that were at hand, even if the module is the same for any number of them.
    if (has_collectives()) {
      attribute("replica_count", proto_.device_assignment().replica_count());
      attribute("num_partitions", proto_.device_assignment().computation_count());
    }
    const auto donor = [](const xla::Module::Donors::Entry& entry) {
      return fmt::format("({}, {})", entry.parameter_number(), braced(entry.parameter_index()));
    };
    attribute("input_output_alias", aliases_text(proto_.aliases().entries()));
    attribute("buffer_donor", "{" + printed_list(proto_.donors().entries(), ", ", donor) + "}");
    attribute("frontend_attributes", frontend_attributes_text(proto_.frontend_attributes()));
    module_.attributes = std::exchange(attributes_, {});
  }

  ValueShape tuple_of(const google::protobuf::RepeatedPtrField<xla::Shape>& elements) {
    ValueShape tuple;
    for (const xla::Shape& element : elements) tuple.add_element(shape_of(element));
    return tuple;
  }

  ValueShape shape_of(const xla::Shape& shape) {
    if (shape.element_type() == kTupleType) return tuple_of(shape.tuple_shapes());
    const auto list = [](const ProtoIntegers& values) { return std::vector(values.begin(), values.end()); };
    const xla::Shape::Layout& own = shape.layout();
    ArrayLayout layout{list(own.minor_to_major()), {}, own.element_size_in_bits(), own.memory_space()};
    if (!own.tiles().empty()) layout.tile = list(own.tiles(0).values());
    saw_tiles_ = saw_tiles_ || !layout.tile.empty();
    const auto type = static_cast<std::size_t>(shape.element_type());
    return module_.array(kElementTypes[type < kElementTypes.size() ? type : 0], list(shape.dimensions()), layout, {});
  }

  Computation build(const xla::Computation& proto) {
    std::unordered_map<std::uint32_t, const xla::Instruction*> unplaced;
    for (const xla::Instruction& own : proto.instructions()) unplaced[local_id(own.id())] = &own;
    Computation computation{keep(computation_names_[proto.id()])};
    places_.clear();
    const auto place = [&](std::int64_t id) {
      const auto found = unplaced.extract(local_id(id));
      if (!found) return;
      computation.instructions.push_back(build(*found.mapped()));
      places_[found.key()] = static_cast<int>(computation.instructions.size()) - 1;
      if (found.key() == local_id(proto.root_id())) computation.root = places_[found.key()];
    };
    for (const std::int64_t id : schedules_[proto.id()]) place(id);
    for (const xla::Instruction& own : proto.instructions()) place(own.id());
    return computation;
  }

  Instruction build(const xla::Instruction& instruction) {
    const std::string_view opcode = keep(identifier(instruction.opcode()));
    Instruction built{
        .name = keep(identifier(instruction.name())), .opcode = opcode, .shape = shape_of(instruction.shape())};
    if (opcode == "parameter") built.literal = keep(std::to_string(instruction.parameter_number()));
    if (opcode == "constant") built.literal = keep(literal_text(instruction));
    for (const std::int64_t id : instruction.operand_ids()) {
      const auto found = places_.find(local_id(id));
      if (found == places_.end()) {
        throw module_.error({}, fmt::format("an operand of {} is not defined before it", in_quotes(built.name)),
                            "dump the module again; part of it is missing");
      }
      built.operands.push_back(found->second);
    }
    if (opcode == "get-tuple-element") attribute("index", std::to_string(instruction.tuple_index()));
    read_arithmetic(instruction);
    read_communication(instruction);
    read_calls(instruction);
    if (instruction.has_sharding()) attribute("sharding", sharding_text(instruction.sharding()));
    attribute("frontend_attributes", frontend_attributes_text(instruction.frontend_attributes()));
    if (instruction.has_metadata()) read_metadata(instruction.metadata());
    attribute("backend_config", backend_config(instruction));
    built.attributes = std::exchange(attributes_, {});
    return built;
  }

  void read_arithmetic(const xla::Instruction& instruction) {
    attribute("dimensions", instruction.dimensions());
    attribute("direction", identifier(instruction.comparison_direction()));
    attribute("fft_length", instruction.fft_length());
    attribute("slice_sizes", instruction.gather_slice_sizes());
    attribute("update_window_dims", instruction.scatter_window().values());
    if (!instruction.window().dimensions().empty()) attribute("window", window_text(instruction.window()));
    if (instruction.has_convolution()) {
      const xla::Instruction::ConvolutionDimensions& own = instruction.convolution();
      attribute("dim_labels",
                dimension_labels("bf", own.input_batch(), own.input_feature(), own.input_spatial()) + "_" +
                    dimension_labels("io", own.kernel_input(), own.kernel_output(), own.kernel_spatial()) + "->" +
                    dimension_labels("bf", own.output_batch(), own.output_feature(), own.output_spatial()));
      attribute("feature_group_count", instruction.feature_group_count());
      attribute("batch_group_count", instruction.batch_group_count());
    }
    const auto& dot = instruction.has_ragged_dot() ? instruction.ragged_dot().dot() : instruction.dot();
    attribute("lhs_batch_dims", dot.lhs_batch());
    attribute("lhs_contracting_dims", dot.lhs_contracting());
    attribute("lhs_ragged_dims", instruction.ragged_dot().lhs_ragged());
    attribute("rhs_group_dims", instruction.ragged_dot().rhs_group());
    const auto& precisions = instruction.precision().operand_precision();
    if (const auto most = std::max_element(precisions.begin(), precisions.end()); most != precisions.end() && *most > 0)
      attribute("operand_precision", *most == 1 ? "{high}" : *most == 2 ? "{highest}" : "");
    attribute("algorithm", algorithm_text(instruction.precision().algorithm()));
    if (instruction.triangular_solve().left_side()) attribute("left_side", "true");
  }

  void read_communication(const xla::Instruction& instruction) {
    attribute("channel_id", instruction.channel_id());
    if (instruction.use_global_device_ids()) attribute("use_global_device_ids", "true");
    if (instruction.is_host_transfer()) attribute("is_host_transfer", "true");
    attribute("replica_groups", replica_groups_text(instruction));
    attribute("slice_sizes", permuted_slices_text(instruction));
    if (instruction.pairs().empty()) return;
    const auto pair = [](const auto& own) { return fmt::format("{{{},{}}}", own.source(), own.target()); };
    attribute("source_target_pairs", "{" + printed_list(instruction.pairs(), ",", pair) + "}");
  }

  void read_calls(const xla::Instruction& instruction) {
    const std::string& opcode = instruction.opcode();
    if (!instruction.custom_call_target().empty())
      attribute("custom_call_target", string_literal(instruction.custom_call_target()));
    attribute("output_to_operand_aliasing", aliases_text(instruction.aliases()));
    const ProtoIntegers& called = instruction.called_computation_ids();
    if (called.empty()) return;
    const auto name = [&](std::int64_t id) { return computation_names_[id]; };
    if (opcode == "conditional") return attribute("branch_computations", "{" + printed_list(called, ", ", name) + "}");
    if (opcode == "while" && called.size() == 2) {
      attribute("condition", name(called[1]));
      return attribute("body", name(called[0]));
    }
    attribute(opcode == "fusion" || opcode.starts_with("async") ? "calls" : "to_apply", name(called[0]));
  }

  void read_metadata(const xla::Instruction::Metadata& metadata) {
    const std::string source = module_.frames.users_line(metadata.stack_frame_id()).empty()
                                   ? fmt::format("source_file={} source_line={}",
                                                 string_literal(metadata.source_file()), metadata.source_line())
                                   : fmt::format("stack_frame_id={}", metadata.stack_frame_id());
    attribute("metadata", fmt::format("{{op_name={} {}}}", string_literal(metadata.op_name()), source));
  }

  const std::string& backend_config(const xla::Instruction& instruction) const {
    if (!instruction.has_backend_config_payload()) return instruction.backend_config();
    const xla::Instruction::Payload& payload = instruction.backend_config_payload();
    const bool is_shared = !payload.has_value() && payload.index() >= 0 && payload.index() < proto_.payloads_size();
    return is_shared ? proto_.payloads(static_cast<int>(payload.index())) : payload.value();
  }

  const xla::Module& proto_;
  std::shared_ptr<std::deque<std::string>> strings_ = std::make_shared<std::deque<std::string>>();
  Module module_;
  std::unordered_map<std::int64_t, std::string> computation_names_;
  std::unordered_map<std::int64_t, ProtoIntegers> schedules_;
  std::unordered_map<std::uint32_t, int> places_;  // In the computation being built, by id.
  Attributes attributes_;                          // Of the header or the instruction being built.
  bool saw_tiles_ = false;
};

}  // namespace

std::optional<xla::Hlo> parse_hlo_proto(std::string_view bytes) {
  if (bytes.size() > std::numeric_limits<int>::max()) return std::nullopt;
  const auto size = static_cast<int>(bytes.size());
  xla::Hlo hlo;
  if (!hlo.ParseFromArray(bytes.data(), size) || hlo.module().computations().empty()) {
    hlo.Clear();
    if (!hlo.mutable_module()->ParseFromArray(bytes.data(), size) || hlo.module().computations().empty())
      return std::nullopt;
  }
  return hlo;
}

Module build_module(const xla::Hlo& proto, std::string file) {
  return ModuleBuilder(proto.module(), std::move(file)).run();
}

double hbm_buffer_bytes(const xla::Hlo& proto) {
  double bytes = 0;
  for (const auto& allocation : proto.buffers().allocations()) {
    if (allocation.memory_space() == 0 && allocation.size() > 0) bytes += static_cast<double>(allocation.size());
  }
  return bytes;
}

}  // namespace podsim::hlo
