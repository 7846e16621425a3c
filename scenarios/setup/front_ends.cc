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
#include "scenarios/input/message_reader.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/input/table.h"
#include "scenarios/setup/hlo_input.h"
#include "scenarios/setup/model_choice.h"
#include "scenarios/setup/profile_input.h"
#include "scenarios/setup/serving_input.h"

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
  InputFiles& files = input.files;
  const int last = input.pod.fabric.devices() - 1;
  return {files.parse_once(fmt::format("{} {}", last, traffic.path()), [&] {
    const std::string text = within("path", [&] { return files.read_text(traffic.path(), kLargestDocument); });
    std::vector<TrafficFlow> flows;
    read_table(text, files.locate(traffic.path()).string(), {"src", "dst", "bytes", "start_s"},
               [&](const TableRow& row) {
                 flows.push_back({static_cast<int>(row.count(0, last)), static_cast<int>(row.count(1, last)),
                                  row.bytes(2), to_seconds(row.instant(3)), row.line()});
               });
    return SourcedProgram{lower_traffic(std::move(flows), traffic.path())};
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

LoweredWorkload of_hlo(const HloWorkload& hlo, const FrontEndInput& input) {
  const auto file = read_hlo(hlo, input.pod, input.files);
  Program program =
      lower_module(file->module, hlo, input.pod.device, input.pod.fabric, compiler::options_of(input.pod.stack));
  for (const std::string& warning : file->warnings) program.add_assumptions(warning);
  LoweredWorkload lowered = as_lowered(std::move(program));
  if (!input.mesh_spec().has_mesh()) lowered.mesh = file->mesh;
  return lowered;
}

LoweredWorkload of_profile(const ProfileWorkload& /*profile*/, const FrontEndInput& input) {
  ReplayedStep step = lower_profile(input.draft.values(), input.pod, input.files, input.warnings);
  LoweredWorkload lowered = as_lowered(std::move(step.program));
  lowered.has_scaled_times = step.is_scaled;
  lowered.is_as_measured = step.is_unchanged;
  return lowered;
}

ChakraGroups read_chakra_groups(const std::string& name, InputFiles& files) {
  const Document document = parse_document(files.read_text(name, kLargestDocument), files.locate(name).string());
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
    throw InputError("path",
                     fmt::format("there is a trace {}, but the system has only {}", name_of(devices),
                                 format_count(devices, "device")),
                     "choose a system with a device for each rank");
  }
  const auto read_rank = [&](int rank) {
    const std::string name = name_of(rank);
    return RankFile{files.locate(name).string(), within("path", [&] { return files.read(name, kLargestTrace - 1); })};
  };
  // The traces are lowered as they are read, so what is kept is the program for one fabric.
  const std::string key = fmt::format("{}\n{}\n{}", chakra.SerializeAsString(), fabric.spec().SerializeAsString(),
                                      input.pod.layout.SerializeAsString());
  return {files.parse_once(key, [&] {
    const ChakraGroups groups = chakra.has_groups()
                                    ? within("groups", [&] { return read_chakra_groups(chakra.groups(), files); })
                                    : ChakraGroups();
    return SourcedProgram{lower_chakra(read_rank, groups, chakra.costs(), fabric)};
  })};
}

// For a workload whose batch is split over all devices.
template <typename Work>
Work completed_for_data_parallelism(Work work, const FrontEndInput& input) {
  if (input.mesh_spec().has_mesh())
    input.warnings.add("`mesh` has no effect on this workload, whose batch is split over all devices");
  if (!work.has_precision()) work.set_precision(usual_type(input.pod.device.chip()));
  return work;
}

LoweredWorkload of_diffusion(const DiffusionWorkload& given, const FrontEndInput& input) {
  const DiffusionWorkload work = completed_for_data_parallelism(given, input);
  LoweredWorkload lowered = as_lowered(lower_diffusion(work, input.pod));
  *lowered.completed.emplace().mutable_diffusion() = work;
  return lowered;
}

LoweredWorkload of_network(const NetworkWorkload& given, const FrontEndInput& input) {
  const NetworkWorkload work = completed_for_data_parallelism(given, input);
  LoweredWorkload lowered = as_lowered(lower_network(work, input.pod));
  *lowered.completed.emplace().mutable_network() = work;
  return lowered;
}

LoweredWorkload of_fleet(FleetWorkload work, const FrontEndInput& input) {
  for (FleetWorkload::Job& job : *work.mutable_jobs()) fill_defaults(job);
  complete_fleet(work, input.pod.fabric, input.warnings);
  if (!input.pod.faults.empty()) input.warnings.add("system.faults has no effect on a fleet, which draws its own");
  if (input.mesh_spec().has_mesh()) input.warnings.add("`mesh` has no effect on a fleet");
  LoweredWorkload lowered;
  *lowered.completed.emplace().mutable_fleet() = std::move(work);
  return lowered;
}

// This and lower_serving() name fields of the scenario in their errors, since the mesh can be at fault too.
LoweredWorkload of_transformer(const TransformerWorkload& work, const std::string& field, const FrontEndInput& input) {
  PlacedModel placed = place_model(work, field, input.mesh_spec(), input.pod, input.files, input.warnings);
  LoweredWorkload lowered = as_lowered(within(field, [&] {
    return lower_transformer(resolve_step(placed.work, placed.model, placed.placement, input.pod), input.pod);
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
    case Workload::kHlo: return lower(of_hlo, workload.hlo());
    case Workload::kProfile: return lower(of_profile, workload.profile());
    case Workload::kChakra: return lower(of_chakra, workload.chakra());
    case Workload::kDiffusion: return lower(of_diffusion, workload.diffusion());
    case Workload::kNetwork: return lower(of_network, workload.network());
    case Workload::kFleet: return lower(of_fleet, workload.fleet());
    case Workload::kTransformer: return of_transformer(workload.transformer(), field, input);
    case Workload::kServing: return lower_serving(workload.serving(), field, input);
    case Workload::KIND_NOT_SET: break;
  }
  fail_invariant("each workload has a front end");
}

void blame_workload(InputError& error, const Workload& workload, const SourcedProgram& lowered) {
  if (lowered.document && !error.location()) error.locate(lowered.document->nearest(error.field()).place.location());
  if (workload.has_collective() && error.field().starts_with("ops[0].")) {
    error = InputError("workload" + error.field().substr(error.field().find('.')), error.what(), error.hint());
  } else {
    error.nest_in(workload_field(workload));
  }
}

}  // namespace podsim
