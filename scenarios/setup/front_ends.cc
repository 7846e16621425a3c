// To add a front end, add its message to `Workload` in scenario.proto, a function here, and a case to lower_workload().
#include "scenarios/setup/front_ends.h"

#include <fmt/format.h>

#include "analysis/profiles/readers.h"
#include "engine/base/check.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/fleet/fleet.h"
#include "models/workloads/chakra/lower_chakra.h"
#include "models/workloads/diffusion/lower_diffusion.h"
#include "models/workloads/hlo/lower_hlo.h"
#include "models/workloads/network/lower_network.h"
#include "models/workloads/traffic/lower_traffic.h"
#include "models/workloads/transformer/lower_transformer.h"
#include "models/workloads/transformer/resolve_step.h"
#include "scenarios/input/launch/maxtext/objections.h"
#include "scenarios/input/layer_table.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/input/table.h"
#include "scenarios/setup/hlo_input.h"
#include "scenarios/setup/model_choice.h"
#include "scenarios/setup/profile_input.h"
#include "scenarios/setup/serving_input.h"
#include "scenarios/setup/sharded_step.h"

namespace podsim {
namespace {

LoweredWorkload as_lowered(Program program) {
  return {std::make_shared<const SourcedProgram>(SourcedProgram{std::move(program)})};
}

LoweredWorkload of_collective(const Collective& collective) {
  Program program;
  *program.add_ops()->mutable_collective() = collective;
  return as_lowered(std::move(program));
}

LoweredWorkload of_traffic(const TrafficWorkload& traffic, const FrontEndInput& input) {
  if (traffic.has_path() == (traffic.drawn().ByteSizeLong() > 0)) {
    throw InputError("", traffic.has_path() ? "the traffic has both a `path` and a pattern" : "`path` is missing",
                     "give the `path` of a table of flows, or a `pattern` with its `size`, `load` and `duration`");
  }
  if (!traffic.has_path()) {
    Program program;
    *program.add_ops()->mutable_flows()->mutable_drawn() = traffic.drawn();
    return as_lowered(std::move(program));
  }
  InputFiles& files = input.files;
  const int last = input.pod.fabric.devices() - 1;
  const bool is_adaptive = input.draft.values().options().run().routing() == ADAPTIVE;
  return {files.parse_once(fmt::format("{} {} {}", last, is_adaptive, traffic.path()), [&] {
    const std::string text = within("path", [&] { return files.read_text(traffic.path(), kLargestDocument); });
    Flows::Table table;
    std::vector<int> lines;
    read_table(text, files.locate(traffic.path()).string(), {"src", "dst", "bytes", "start_s"},
               [&](const TableRow& row) {
                 table.add_from(static_cast<int>(row.count(0, last)));
                 table.add_to(static_cast<int>(row.count(1, last)));
                 table.add_size(row.bytes(2));
                 table.add_start(to_seconds(row.instant(3)));
                 lines.push_back(row.line());
               });
    return SourcedProgram{lower_traffic(std::move(table), lines, traffic.path(), is_adaptive)};
  })};
}

LoweredWorkload of_program(const Program& program, const FrontEndInput& input) {
  if (!program.has_path()) {
    check_format_version(program);
    Program own = program;
    note_sources(input.draft.document().nearest("workload.program"), own);
    return as_lowered(std::move(own));
  }
  if (!program.ops().empty()) throw InputError("", "the program has both `path` and `ops`", "keep one");
  return {input.files.parse_once(program.SerializeAsString(), [&] {
    SourcedProgram read = within("path", [&] { return read_program_file(program.path(), input.files); });
    Program rest = program;
    rest.clear_path();
    read.program.MergeFrom(rest);
    return read;
  })};
}

// The errors of with_meshes(), of_hlo() and of_profile() name fields of the scenario, and not of the workload.
LoweredWorkload with_meshes(LoweredWorkload lowered, int step_devices, const FrontEndInput& input,
                            std::span<const MeshAxis> own = {}) {
  const MeshSpec meshes =
      meshes_for(lowered.program->program, step_devices, own, input.mesh_spec(), input.pod.fabric, input.notices);
  if (meshes.has_mesh()) lowered.mesh = meshes.mesh();
  if (meshes.has_dcn_mesh()) lowered.dcn_mesh = meshes.dcn_mesh();
  return lowered;
}

LoweredWorkload of_hlo(const HloWorkload& hlo, const std::string& field, const FrontEndInput& input) {
  const Pod& pod = input.pod;
  const auto file = within(field, [&] { return read_hlo(hlo, pod, input.files); });
  input.notices.add(file->notices);
  ShardedStep step = within(field, [&] {
    return lower_hlo(file->module, hlo, pod.device, pod.fabric, input.notices,
                     compiler::options_of(pod.stack, pod.device.chip()));
  });
  return with_meshes(as_lowered(std::move(step.program)), step.devices, input, file->axes);
}

LoweredWorkload of_profile(const std::string& field, const FrontEndInput& input) {
  if (input.mesh_spec().has_mesh()) resolve_mesh(input.mesh_spec(), input.pod.fabric);  // Only to check it.
  ReplayedStep replayed =
      within(field, [&] { return lower_profile(input.draft.values(), input.pod, input.files, input.notices); });
  LoweredWorkload lowered = as_lowered(std::move(replayed.step.program));
  lowered.recorded_on = std::move(replayed.recorded_on);
  return with_meshes(std::move(lowered), replayed.step.devices, input);
}

ChakraGroups read_chakra_groups(const std::string& name, InputFiles& files) {
  const Document document = files.read_document(name);
  if (document.kind != Document::Kind::kMap)
    throw document.error("this is no map of groups", R"(write {"1": [0, 1], "2": [2, 3]})");
  ChakraGroups groups;
  for (const Document& item : document.items) {
    DeviceGroup group;
    read_message(item, group);
    groups[item.key].assign(group.devices().begin(), group.devices().end());
  }
  return groups;
}

LoweredWorkload of_chakra(const ChakraWorkload& chakra, const FrontEndInput& input) {
  InputFiles& files = input.files;
  const Fabric& fabric = input.pod.fabric;
  const auto name_of = [&](int rank) {
    const std::string plain = fmt::format("{}.{}.et", chakra_prefix(chakra.path()), rank);
    return !files.has(plain) && files.has(plain + ".gz") ? plain + ".gz" : plain;
  };
  refuse_profile(files.locate(chakra.path()));
  const int devices = fabric.devices();
  if (files.has(name_of(devices))) {
    int ranks = devices + 1;
    while (files.has(name_of(ranks))) ++ranks;
    throw InputError("path",
                     fmt::format("there is a trace {}, but the system has only {}", name_of(ranks - 1),
                                 format_count(devices, "device")),
                     fmt::format("choose a system of {} devices, one for each rank", ranks));
  }
  const auto read_rank = [&](int rank) {
    const std::string name = name_of(rank);
    if (rank > 0 && !files.has(name)) {
      throw InputError("path",
                       fmt::format("the system has {} devices, but the traces stop after {}: there is no {}", devices,
                                   format_count(rank, "rank"), name),
                       fmt::format("choose a system of {}, or add a trace for each device of all slices",
                                   format_count(rank, "device")));
    }
    return RankFile{files.locate(name).string(), within("path", [&] { return files.read(name, kLargestTrace - 1); })};
  };
  // The traces are lowered as they are read, so what is kept is the program for one fabric.
  const std::string key = fmt::format("{}\n{}\n{}", chakra.SerializeAsString(), fabric.spec().SerializeAsString(),
                                      input.pod.layout.SerializeAsString());
  return {files.parse_once(key, [&] {
    const ChakraGroups groups = chakra.has_groups()
                                    ? within("groups", [&] { return read_chakra_groups(chakra.groups(), files); })
                                    : ChakraGroups();
    SourcedProgram read;
    read.program = lower_chakra(read_rank, groups, chakra.costs(), fabric, read.notices);
    return read;
  })};
}

// For a workload that ignores the mesh. It runs on the physical axes, so that the summary names no unused mesh.
LoweredWorkload without_mesh(Program program, const FrontEndInput& input) {
  const MeshSpec& spec = input.mesh_spec();
  for (const auto& [is_given, field] : {std::pair(spec.has_mesh(), "mesh"), std::pair(spec.has_dcn_mesh(), "dcn_mesh"),
                                        std::pair(spec.has_placement(), "placement")})
    input.notices.no_effect(is_given, field, "on this workload, whose batch is split over all devices");
  LoweredWorkload lowered = as_lowered(std::move(program));
  lowered.placement.emplace(input.pod.fabric, MeshSpec(), input.notices);
  return lowered;
}

// The layers of a table stay in their file.
LoweredWorkload of_network(NetworkWorkload work, const FrontEndInput& input) {
  if (!work.has_precision()) work.set_precision(usual_type(input.pod.device.chip()));
  if (work.has_path() == !work.layers().empty()) {
    throw InputError("", work.has_path() ? "the network has both `path` and `layers`" : "`layers` is missing",
                     "list its `layers`, or give the `path` of a SCALE-Sim table");
  }
  NetworkWorkload whole = work;
  if (work.has_path()) {
    const std::string text = within("path", [&] { return input.files.read_text(work.path(), kLargestDocument); });
    *whole.mutable_layers() = read_layer_table(text, input.files.locate(work.path()).string());
  }
  LoweredWorkload lowered = without_mesh(lower_network(whole, input.pod), input);
  *lowered.completed.emplace().mutable_network() = std::move(work);
  return lowered;
}

LoweredWorkload of_fleet(FleetWorkload work, const FrontEndInput& input) {
  for (FleetWorkload::Job& job : *work.mutable_jobs()) fill_defaults(job);
  complete_fleet(work, input.pod.fabric, input.notices);
  if (!input.pod.faults.empty())
    input.notices.warn(kNoEffect, "system.faults has no effect on a fleet, which draws its own");
  if (input.mesh_spec().has_mesh()) input.notices.warn(kNoEffect, "`mesh` has no effect on a fleet");
  LoweredWorkload lowered;
  *lowered.completed.emplace().mutable_fleet() = std::move(work);
  return lowered;
}

// The errors of of_diffusion(), of_transformer() and lower_serving() name fields of the scenario, since the mesh can be
// at fault too.
LoweredWorkload of_diffusion(DiffusionWorkload work, const std::string& field, const FrontEndInput& input) {
  within(field, [&] { complete_diffusion(work, input.pod.device.chip(), input.notices); });
  LoweredWorkload lowered;
  if (find_diffusion_model(work.model()).has_transformer()) {
    MeshSpec mesh = input.mesh_spec();
    Placement placement = place_on_mesh(mesh, default_mesh(work, input.pod.fabric), input.pod, input.notices);
    lowered = as_lowered(
        within(field, [&] { return lower_diffusion_transformer(work, placement, input.pod, input.notices); }));
    lowered.mesh = mesh.mesh();
    lowered.placement = std::move(placement);
  } else {
    lowered = without_mesh(within(field, [&] { return lower_unet(work, input.pod); }), input);
  }
  *lowered.completed.emplace().mutable_diffusion() = std::move(work);
  return lowered;
}

LoweredWorkload of_transformer(const TransformerWorkload& work, const std::string& field, const FrontEndInput& input) {
  PlacedModel placed = place_model(work, field, input.mesh_spec(), input.pod, input.files, input.notices);
  LoweredWorkload lowered = as_lowered(within(field, [&] {
    const TransformerStep step = resolve_step(placed.work, placed.model, placed.placement, input.pod);
    if (input.pod.stack.name() == "maxtext") warn_of_remat_layers(step, input.notices);
    return lower_transformer(step, input.pod, input.notices);
  }));
  *lowered.completed.emplace().mutable_transformer() = placed.work;
  return with_model(std::move(lowered), std::move(placed));
}

std::string workload_field(const Workload& workload) {
  return fmt::format("workload.{}", Workload::descriptor()->FindFieldByNumber(workload.kind_case())->name());
}

}  // namespace

LoweredWorkload with_model(LoweredWorkload lowered, PlacedModel placed) {
  lowered.mesh = std::move(placed.mesh);
  lowered.placement = std::move(placed.placement);
  lowered.model = std::move(placed.model);
  return lowered;
}

LoweredWorkload lower_workload(const FrontEndInput& input) {
  const Workload& workload = input.draft.values().workload();
  const std::string field = workload_field(workload);
  const auto lower = [&](auto front_end, const auto& work) {
    return within(field, [&] { return front_end(work, input); });
  };
  switch (workload.kind_case()) {
    case Workload::kCollective: return of_collective(workload.collective());
    case Workload::kTraffic: return lower(of_traffic, workload.traffic());
    case Workload::kProgram: return lower(of_program, workload.program());
    case Workload::kHlo: return of_hlo(workload.hlo(), field, input);
    case Workload::kProfile: return of_profile(field, input);
    case Workload::kChakra: return with_meshes(lower(of_chakra, workload.chakra()), input.pod.fabric.devices(), input);
    case Workload::kDiffusion: return of_diffusion(workload.diffusion(), field, input);
    case Workload::kNetwork: return lower(of_network, workload.network());
    case Workload::kFleet: return lower(of_fleet, workload.fleet());
    case Workload::kTransformer: return of_transformer(workload.transformer(), field, input);
    case Workload::kServing: return lower_serving(workload.serving(), field, input);
    case Workload::kRl:      // lower_rl() makes jobs of it.
    case Workload::kLaunch:  // This and the next have been translated into other kinds.
    case Workload::kMaxtext:
    case Workload::KIND_NOT_SET: break;
  }
  fail_invariant("each workload has a front end");
}

void blame_workload(InputError& error, const Workload& workload, const SourcedProgram& lowered) {
  if (lowered.document && !error.location()) error.locate(lowered.document->nearest(error.field()).place.location());
  if (workload.has_collective() && error.field().starts_with("ops[0].")) {
    error = InputError("workload" + error.field().substr(error.field().find('.')), error.what(), error.hint());
  } else if (constexpr std::string_view kFlows = "ops[0].flows";
             workload.has_traffic() && error.field().starts_with(kFlows)) {
    error = InputError("workload.traffic" + error.field().substr(kFlows.size()), error.what(), error.hint());
  } else {
    error.nest_in(workload_field(workload));
  }
}

}  // namespace podsim
