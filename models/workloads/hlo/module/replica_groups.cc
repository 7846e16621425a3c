#include "models/workloads/hlo/module/replica_groups.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "engine/base/text.h"
#include "topology/graph/shape.h"

namespace podsim::hlo {
namespace {

constexpr std::int64_t kMostDevices = 2 * std::int64_t{kMostChips};
using Integers = std::vector<std::int64_t>;

struct MalformedGroups {};

std::string_view between(std::string_view text, std::string_view open, char close) {
  const std::size_t begin = text.find(open);
  const std::size_t end = text.find(close, begin == std::string_view::npos ? begin : begin + open.size());
  if (end == std::string_view::npos) throw MalformedGroups();
  return text.substr(begin + open.size(), end - begin - open.size());
}

int product(const Integers& sides) {
  std::int64_t count = 1;
  for (const std::int64_t side : sides) {
    if (side < 1 || side > kMostDevices / count) throw MalformedGroups();
    count *= side;
  }
  return static_cast<int>(count);
}

// 0, 1, 2, ... in an array of these sides, transposed, and read in row-major order.
std::vector<int> transposed_iota(const Integers& sides, const Integers& order) {
  Integers identity(sides.size());
  std::iota(identity.begin(), identity.end(), 0);
  if (!order.empty() && !std::is_permutation(order.begin(), order.end(), identity.begin(), identity.end()))
    throw MalformedGroups();
  product(sides);
  std::vector<int> ids = {0};
  for (const std::int64_t axis : order.empty() ? identity : order) {
    const int stride = product({sides.begin() + axis + 1, sides.end()});
    std::vector<int> longer;
    for (const int id : ids) {
      for (int i = 0; i < sides[axis]; ++i) longer.push_back(id + i * stride);
    }
    ids = std::move(longer);
  }
  return ids;
}

// "[2,4,2]T(1,0,2)"
std::vector<int> read_iota(std::string_view text) {
  const bool is_transposed = text.find("T(") != std::string_view::npos;
  return transposed_iota(integers_in(between(text, "[", ']')),
                         is_transposed ? integers_in(between(text, "T(", ')')) : Integers());
}

std::vector<int> read_ids(std::string_view text) {
  std::vector<int> ids;
  for (const std::int64_t id : integers_in(text)) {
    if (id < 0 || id >= kMostDevices) throw MalformedGroups();
    ids.push_back(static_cast<int>(id));
  }
  return ids;
}

Groups read_listed(std::string_view text) {
  Groups groups;
  for (const std::string_view part : split(text, '}')) {
    if (auto ids = read_ids(part); !ids.empty()) groups.push_back(std::move(ids));
  }
  return groups;
}

// "mesh['a'=4,'b'=16], device_ids=([4,4,4]T(0,2,1)) {'b':(4)4}": a group varies the axes in braces, where (p)s is
// the part of size s that follows a major part of size p.
Groups read_mesh(std::string_view text) {
  std::vector<std::string_view> names;
  Integers sizes;
  for (const std::string_view axis : split(between(text, "[", ']'), ',')) {
    names.push_back(between(axis, "'", '\''));
    sizes.push_back(to_integer(trim(axis.substr(axis.rfind('=') + 1))).value_or(0));
  }
  const int devices = product(sizes);
  const std::size_t braces = text.rfind('{');
  if (braces == std::string_view::npos) throw MalformedGroups();

  std::vector<int> offsets = {0};
  std::vector<std::pair<int, int>> digits;  // Stride and size.
  for (const std::string_view part : split(between(text.substr(braces), "{", '}'), ',')) {
    if (trim(part).empty()) continue;
    const auto axis = std::ranges::find(names, between(part, "'", '\'')) - names.begin();
    if (axis == std::ssize(names)) throw MalformedGroups();
    Integers sub = integers_in(part.substr(part.rfind('\'')));
    if (sub.empty()) sub = {1, sizes[axis]};
    if (sub.size() != 2 || sizes[axis] % product(sub) != 0 || std::ssize(offsets) * sub[1] > devices)
      throw MalformedGroups();
    const int stride = product({sizes.begin() + axis, sizes.end()}) / product(sub);
    digits.emplace_back(stride, sub[1]);
    std::vector<int> longer;
    for (const int offset : offsets) {
      for (int i = 0; i < sub[1]; ++i) longer.push_back(offset + i * stride);
    }
    offsets = std::move(longer);
  }

  std::vector<int> ids = transposed_iota({devices}, {});
  if (const std::size_t at = text.find("device_ids="); at < braces) {
    const std::string_view order = text.substr(at, braces - at);
    ids = order.find('[') != std::string_view::npos ? read_iota(order) : read_ids(order);
  }
  Groups groups;
  for (int first = 0; first < devices; ++first) {
    if (std::ranges::any_of(digits, [&](const auto& digit) { return first / digit.first % digit.second != 0; }))
      continue;
    std::vector<int>& group = groups.emplace_back();
    for (const int offset : offsets) {
      if (first + offset >= std::ssize(ids)) throw MalformedGroups();
      group.push_back(ids[first + offset]);
    }
  }
  return groups;
}

Groups read_numbers(std::string_view text) {
  if (text.starts_with("mesh")) return read_mesh(text);
  if (!text.starts_with('[')) return read_listed(text);
  const Integers sides = integers_in(between(text, "[", ']'));
  const std::vector<int> ids = read_iota(text.substr(text.find(']') + 1));
  if (sides.empty() || product(sides) != std::ssize(ids)) throw MalformedGroups();
  Groups groups;
  for (auto first = ids.begin(); first != ids.end(); first += sides.back())
    groups.emplace_back(first, first + sides.back());
  return groups;
}

// Device r x partitions + p is partition p of replica r. Numbers too large for their mode are taken as device ids.
Groups as_devices(Groups numbers, GroupMode mode, int replicas, int partitions) {
  const bool of_partitions = mode == GroupMode::kPartitions;
  const int count = of_partitions ? partitions : replicas;
  const auto is_past = [&](const std::vector<int>& group) { return std::ranges::max(group) >= count; };
  if (mode == GroupMode::kDevices || partitions == 1 || std::ranges::any_of(numbers, is_past) ||
      (replicas == 1 && of_partitions))
    return numbers;
  if (numbers.empty()) numbers = {transposed_iota({count}, {})};
  // A number is listed once, or twice among pairs. More would be multiplied below without any bound.
  std::int64_t listed = 0;
  for (const std::vector<int>& group : numbers) listed += std::ssize(group);
  if (listed > 2 * std::int64_t{count}) throw MalformedGroups();
  Groups groups;
  for (const std::vector<int>& group : numbers) {
    for (int other = 0; other < (of_partitions ? replicas : partitions); ++other) {
      if (other == 0 || mode != GroupMode::kReplicasWithAllPartitions) groups.emplace_back();
      for (const int id : group)
        groups.back().push_back(of_partitions ? other * partitions + id : id * partitions + other);
    }
  }
  return groups;
}

}  // namespace

int devices_in(const Groups& groups) {
  int devices = 0;
  for (const std::vector<int>& group : groups) devices = std::max(devices, std::ranges::max(group) + 1);
  return devices;
}

std::optional<int> stated_devices(const Module& module) {
  const auto partitions = to_integer(module.attributes["num_partitions"]);
  const auto replicas = to_integer(module.attributes["replica_count"]);
  if (!partitions && !replicas) return std::nullopt;
  const auto within_limit = [](std::optional<std::int64_t> count) {
    return std::clamp<std::int64_t>(count.value_or(1), 1, kMostDevices);
  };
  return static_cast<int>(within_limit(within_limit(partitions) * within_limit(replicas)));
}

GroupMode group_mode(const Instruction& collective) {
  if (collective.attributes["use_global_device_ids"] == "true") return GroupMode::kDevices;
  if (collective.attributes["channel_id"].empty()) return GroupMode::kReplicas;
  const std::string_view opcode = collective.opcode;
  const bool may_be_global =
      opcode.starts_with("all-reduce") || opcode.starts_with("all-gather") || opcode.starts_with("reduce-scatter");
  return may_be_global ? GroupMode::kReplicasWithAllPartitions : GroupMode::kPartitions;
}

std::string_view groups_text(const Instruction& collective) {
  if (collective.opcode == "send") {
    const std::string_view attributes = collective.attributes["frontend_attributes"];
    const std::size_t open = attributes.find("{{", attributes.find("_xla_send_recv_source_target_pairs"));
    return open == std::string_view::npos ? std::string_view()
                                          : attributes.substr(open, attributes.find("}}", open) - open);
  }
  const std::string_view groups = collective.attributes["replica_groups"];
  if (groups.empty()) return collective.attributes["source_target_pairs"];
  // The mesh form has a comma of its own, so its second half was read as another attribute.
  const std::string_view order = collective.attributes["device_ids"];
  return order.data() > groups.data() ? std::string_view(groups.begin(), order.end()) : groups;
}

Groups read_groups(const Module& module, const Instruction& collective) {
  const std::string_view text = groups_text(collective);
  try {
    const auto count = [&](std::string_view key) {
      return std::max<std::int64_t>(1, to_integer(module.attributes[key]).value_or(1));
    };
    const int replicas = product({count("replica_count")});
    const int partitions = product({replicas, count("num_partitions")}) / replicas;
    Groups numbers = read_numbers(text);
    const bool is_pairs = collective.opcode == "send" || collective.opcode.starts_with("collective-permute");
    if (numbers.empty() && (is_pairs || collective.opcode == "custom-call")) return numbers;
    return as_devices(std::move(numbers), group_mode(collective), replicas, partitions);
  } catch (const MalformedGroups&) {
    throw module.error(text, fmt::format("these groups make no sense: {}", in_quotes(text)),
                       "expected lists such as {{0,1},{2,3}}, an iota such as [2,2]<=[4], or a mesh");
  }
}

}  // namespace podsim::hlo
