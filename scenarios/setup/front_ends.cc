#include "scenarios/setup/front_ends.h"

#include <fmt/format.h>

#include "engine/base/text.h"
#include "models/workloads/chakra/lower_chakra.h"
#include "models/workloads/diffusion/lower_diffusion.h"
#include "models/workloads/hlo/lower_hlo.h"
#include "models/workloads/network/lower_network.h"
#include "models/workloads/traffic/lower_traffic.h"
#include "models/workloads/transformer/lower_transformer.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/table.h"
#include "scenarios/setup/model_choice.h"

namespace podsim {
namespace {

Program of_collective(const Collective& collective) {
  Program program;
  *program.add_ops()->mutable_collective() = collective;
  return program;
}

Program of_traffic(const TrafficWorkload& traffic, const Pod& pod, InputFiles& files) {
  const std::string text = within("path", [&] { return files.read_text(traffic.path(), kLargestDocument); });
  const int last = pod.fabric.devices() - 1;
  std::vector<TrafficFlow> flows;
  read_table(text, files.locate(traffic.path()).string(), {"src", "dst", "bytes", "start_s"}, [&](const TableRow& row) {
    flows.push_back({static_cast<int>(row.count(0, last)), static_cast<int>(row.count(1, last)), row.bytes(2),
                     to_seconds(row.instant(3)), row.line()});
  });
  return lower_traffic(std::move(flows), traffic.path());
}

SourcedProgram of_program(const Program& program, const Document& document, InputFiles& files) {
  if (program.has_path()) {
    if (!program.ops().empty()) throw InputError("", "the program has both `path` and `ops`", "keep one");
    SourcedProgram read = within("path", [&] { return read_program_file(program.path(), files); });
    Program rest = program;
    rest.clear_path();
    read.program.MergeFrom(rest);
    return read;
  }
  check_format_version(program);
  SourcedProgram own{program};
  note_sources(document, own.program);
  return own;
}

Program of_hlo(const HloWorkload& hlo, const Pod& pod, InputFiles& files) {
  const std::string name = replace_all(hlo.path(), "{devices}", std::to_string(pod.fabric.devices()));
  const std::string text = within("path", [&] { return files.read_text(name, kLargestTrace); });
  return lower_hlo(text, files.locate(name).string(), hlo, pod.device, pod.fabric);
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

Program of_chakra(const ChakraWorkload& chakra, const Pod& pod, InputFiles& files) {
  const auto name_of = [&](int rank) {
    const std::string plain = fmt::format("{}.{}.et", chakra.path(), rank);
    return !files.has(plain) && files.has(plain + ".gz") ? plain + ".gz" : plain;
  };
  const int devices = pod.fabric.devices();
  if (files.has(name_of(devices))) {
    throw InputError("path",
                     fmt::format("there is a trace {}, but the system has only {} devices", name_of(devices), devices),
                     "choose a system with a device for each rank");
  }
  const auto read_rank = [&](int rank) {
    const std::string name = name_of(rank);
    return RankFile{files.locate(name).string(), within("path", [&] { return files.read(name, kLargestTrace - 1); })};
  };
  const ChakraGroups groups = chakra.has_groups()
                                  ? within("groups", [&] { return read_chakra_groups(chakra.groups(), files); })
                                  : ChakraGroups();
  return lower_chakra(read_rank, groups, chakra.costs(), pod.fabric);
}

Program of_transformer(const Setting& setting, const std::string& field) {
  TransformerWorkload& work = *setting.scenario.mutable_workload()->mutable_transformer();
  const PlacedModel placed =
      place_model(work, field, *setting.scenario.mutable_mesh_spec(), setting.pod, setting.files, setting.warnings);
  return within(
      field, [&] { return lower_transformer(resolve_step(work, placed.model, placed.placement, setting.pod.device)); });
}

template <typename Work>
const Work& with_precision(Work& work, const Pod& pod) {
  if (!work.has_precision()) work.set_precision(usual_type(pod.device.chip()));
  return work;
}

std::string workload_field(const Workload& workload) {
  return fmt::format("workload.{}", Workload::descriptor()->FindFieldByNumber(workload.kind_case())->name());
}

}  // namespace

SourcedProgram lower_workload(const Setting& setting) {
  Workload& workload = *setting.scenario.mutable_workload();
  const Pod& pod = setting.pod;
  const std::string field = workload_field(workload);
  if (workload.has_transformer()) return {of_transformer(setting, field)};
  if ((workload.has_diffusion() || workload.has_network()) && setting.scenario.mesh_spec().has_mesh()) {
    setting.warnings.add("`mesh` has no effect on this workload, whose batch is split over all devices");
  }
  return within(field, [&]() -> SourcedProgram {
    switch (workload.kind_case()) {
      case Workload::kCollective: return {of_collective(workload.collective())};
      case Workload::kTraffic: return {of_traffic(workload.traffic(), pod, setting.files)};
      case Workload::kHlo: return {of_hlo(workload.hlo(), pod, setting.files)};
      case Workload::kChakra: return {of_chakra(workload.chakra(), pod, setting.files)};
      case Workload::kDiffusion:
        return {lower_diffusion(with_precision(*workload.mutable_diffusion(), pod), pod.fabric.devices())};
      case Workload::kNetwork:
        return {
            lower_network(with_precision(*workload.mutable_network(), pod), pod.device.chip(), pod.fabric.devices())};
      default: return of_program(workload.program(), setting.document.nearest(field), setting.files);
    }
  });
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
