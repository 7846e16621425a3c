#include "scenarios/front_ends.h"

#include <fmt/core.h>

#include "engine/text.h"
#include "models/workloads/hlo/lower_hlo.h"
#include "models/workloads/traffic/lower_traffic.h"
#include "scenarios/input/table.h"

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
    flows.push_back({static_cast<int>(row.count(0, last)), static_cast<int>(row.count(1, last)), row.bytes(2), row.seconds(3), row.line()});
    if (flows.back().start > to_seconds(kTimeLimit)) throw row.error(3, "the start is past the limit of 100 days", "count seconds from the start of the run");
  });
  return lower_traffic(flows, traffic.path());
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

}  // namespace

std::string workload_field(const Workload& workload) {
  return fmt::format("workload.{}", Workload::descriptor()->FindFieldByNumber(workload.kind_case())->name());
}

SourcedProgram lower_workload(Scenario& scenario, const Document& document, const Pod& pod, InputFiles& files) {
  const Workload& workload = scenario.workload();
  const std::string field = workload_field(workload);
  return within(field, [&]() -> SourcedProgram {
    switch (workload.kind_case()) {
      case Workload::kCollective: return {of_collective(workload.collective())};
      case Workload::kTraffic: return {of_traffic(workload.traffic(), pod, files)};
      case Workload::kProgram: return of_program(workload.program(), document.nearest(field), files);
      case Workload::kHlo: return {of_hlo(workload.hlo(), pod, files)};
      default: throw InputError("", "this workload is no single program", "only `podsim run` and `podsim sweep` take it");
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
