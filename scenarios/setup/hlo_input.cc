#include "scenarios/setup/hlo_input.h"

#include <fmt/format.h>

#include <optional>
#include <utility>

#include "analysis/profiles/readers.h"
#include "engine/base/errors.h"
#include "engine/base/text.h"
#include "models/workloads/hlo/lower_hlo.h"
#include "models/workloads/hlo/module/module_proto.h"
#include "models/workloads/hlo/module/parser.h"

namespace podsim {
namespace {

Partitioner& provided_partitioner() {
  static Partitioner partitioner;
  return partitioner;
}

HloFile parse_hlo(std::string text, std::string place) {
  HloFile file{std::make_unique<const std::string>(std::move(text))};
  file.module = hlo::parse_module(*file.text, std::move(place));
  return file;
}

// A file holds a module that can run, or else the bytes of one that XLA must partition first.
struct HloContent {
  std::optional<HloFile> runnable;
  std::string unpartitioned;
};

HloContent read_hlo_content(const std::string& name, InputFiles& files) {
  const bool can_partition = provided_partitioner() != nullptr;
  std::string content = files.read(name, kLargestTrace);
  refuse_profile(files.locate(name), content);
  if (can_partition && hlo::is_stablehlo(content)) return {.unpartitioned = std::move(content)};

  const auto proto = hlo::parse_hlo_proto(content);
  if (!proto && (name.ends_with(".pb") || name.ends_with(".pb.gz")))
    throw InputError("", fmt::format("{} is no HLO proto, or is cut off", name), "dump or copy the module again");
  const std::string place = files.locate(name).string();
  HloFile file = proto ? HloFile{.module = hlo::build_module(*proto, place)}
                       : parse_hlo(decode_text(std::exchange(content, {}), place), place);
  if (can_partition && !is_partitioned(file.module)) {
    if (proto) return {.unpartitioned = std::move(content)};
    return {.unpartitioned = *file.text};
  }
  return {.runnable = std::move(file)};
}

}  // namespace

void provide_partitioner(Partitioner partitioner) { provided_partitioner() = std::move(partitioner); }

std::shared_ptr<const HloFile> read_hlo(const HloWorkload& workload, const Pod& pod, InputFiles& files) {
  const std::string name = replace_all(workload.path(), "{devices}", std::to_string(pod.fabric.devices()));
  const auto content =
      files.parse_once(name, [&] { return within("path", [&] { return read_hlo_content(name, files); }); });
  if (content->runnable) return {content, &*content->runnable};

  return files.parse_once(fmt::format("{} {} {}", pod.fabric.devices_per_slice(), pod.fabric.slices(), name), [&] {
    PartitionedHlo partitioned = provided_partitioner()(content->unpartitioned, pod.fabric);
    HloFile file = parse_hlo(std::move(partitioned.text), files.locate(name).string() + " (once partitioned)");
    file.axes = std::move(partitioned.axes);
    file.notices = std::move(partitioned.notices);
    return file;
  });
}

}  // namespace podsim
