#include "scenarios/setup/hlo_input.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <optional>
#include <set>
#include <utility>

#include "analysis/profiles/readers.h"
#include "engine/base/errors.h"
#include "engine/base/quantity.h"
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

constexpr std::string_view kDevicesMark = "{devices}";

std::string path_for(std::int64_t devices, const std::string& pattern) {
  return replace_all(pattern, kDevicesMark, std::to_string(devices));
}

// The numbers of devices for which the pattern names a file.
std::set<std::int64_t> sizes_on_disk(const std::string& pattern, const InputFiles& files) {
  const std::size_t mark = pattern.find(kDevicesMark);
  if (mark == std::string::npos) return {};
  const std::filesystem::path head = pattern.substr(0, mark);
  const std::string prefix = head.filename().string();
  std::set<std::int64_t> sizes;
  std::error_code ignored;
  for (const auto& entry :
       std::filesystem::directory_iterator(files.locate(head.parent_path().string()) / ".", ignored)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(prefix)) continue;
    const std::int64_t size = std::strtoll(name.c_str() + prefix.size(), nullptr, 10);
    if (std::filesystem::exists(files.locate(path_for(size, pattern)), ignored)) sizes.insert(size);
  }
  return sizes;
}

}  // namespace

void provide_partitioner(Partitioner partitioner) { provided_partitioner() = std::move(partitioner); }

std::shared_ptr<const HloFile> read_hlo(const HloWorkload& workload, const Pod& pod, InputFiles& files) {
  const std::string name = path_for(pod.fabric.devices(), workload.path());
  if (const auto sizes = files.has(name) ? std::set<std::int64_t>() : sizes_on_disk(workload.path(), files);
      !sizes.empty()) {
    throw InputError("path",
                     fmt::format("the system has {}, but there is no {}", format_count(pod.fabric.devices(), "device"),
                                 files.locate(name).string()),
                     fmt::format("there are modules for {} devices; choose such a system, or capture this size too",
                                 fmt::join(sizes, ", ")));
  }
  const auto content =
      files.parse_once(name, [&] { return within("path", [&] { return read_hlo_content(name, files); }); });
  if (content->runnable) return {content, &*content->runnable};

  return files.parse_once(fmt::format("{} {} {}", pod.fabric.devices_per_slice(), pod.fabric.slices(), name), [&] {
    PartitionedHlo partitioned = provided_partitioner()(content->unpartitioned, pod);
    HloFile file = parse_hlo(std::move(partitioned.text), files.locate(name).string() + " (once partitioned)");
    file.axes = std::move(partitioned.axes);
    file.notices = std::move(partitioned.notices);
    return file;
  });
}

}  // namespace podsim
