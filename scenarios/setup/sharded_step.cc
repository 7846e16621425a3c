#include "scenarios/setup/sharded_step.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>

#include "analysis/summary/summary_text.h"
#include "engine/base/errors.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

// XLA reshards over parts of axes too, but moves few bytes that way.
constexpr double kMostBytesOffAxes = 0.25;

// Whether the name suits a data-parallel axis. The names of an inferred mesh, `axis0` and so on, suit any use.
bool may_hold_replicas(std::string_view axis) {
  constexpr std::array kBeginnings = {"data", "dp", "batch", "replica", "slice", "dcn", "axis"};
  return std::ranges::any_of(kBeginnings, [&](const char* beginning) { return axis.starts_with(beginning); });
}

// An axis, as the ranks of the first replica see it.
struct AxisOfStep {
  MeshAxis whole;
  int stride;
  int size;
};

std::vector<AxisOfStep> axes_of_step(const std::vector<MeshAxis>& axes, int step_devices) {
  std::vector<AxisOfStep> parts;
  int stride = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); stride *= axis->size(), ++axis) {
    if (axis->size() == 1) continue;
    parts.push_back({*axis, stride, std::gcd(axis->size(), step_devices)});
    step_devices /= parts.back().size;
  }
  std::ranges::reverse(parts);
  return parts;
}

std::string text_of_axes(std::span<const MeshAxis> axes, int MeshAxis::*size, int least) {
  std::vector<std::string> parts;
  for (const MeshAxis& axis : axes) {
    if (axis.*size >= least) parts.push_back(fmt::format("{}={}", axis.name, axis.*size));
  }
  return join(parts, ",");
}

// By default the first axis crosses all slices. That holds only if the step spans them so, or the axis is `data`.
void choose_axes_across_slices(std::span<const MeshAxis> own, int step_devices, const Fabric& fabric, MeshSpec& spec) {
  if (spec.has_dcn_mesh() || step_devices % fabric.devices_per_slice() != 0) return;
  const std::vector<MeshAxis> axes = resolve_mesh(spec, fabric);
  const std::array first = {MeshAxis{axes.front().name, 1, step_devices / fabric.devices_per_slice()}};
  const std::string by_default = text_of_axes(first, &MeshAxis::across_slices, 2);
  const std::string spanned = own.empty() ? by_default : text_of_axes(own, &MeshAxis::across_slices, 2);
  const bool has_replicas = step_devices < fabric.devices();
  if (spanned == by_default && (!has_replicas || may_hold_replicas(axes.front().name))) return;

  std::string name = "replica";
  while (std::ranges::count(axes, name, &MeshAxis::name) > 0) name += '_';
  spec.set_dcn_mesh(has_replicas ? fmt::format("{}=-1{}{}", name, spanned.empty() ? "" : ",", spanned) : spanned);
}

void refuse_replicas_as_shards(const std::vector<AxisOfStep>& axes, int step_devices, const Fabric& fabric) {
  for (const auto& [axis, stride, size] : axes) {
    if (size == axis.size() || may_hold_replicas(axis.name)) continue;
    const int per_slice = fabric.devices_per_slice();
    const bool fills_slices = step_devices % per_slice == 0;
    const std::string example = fills_slices ? fmt::format("dcn_mesh: data={}", fabric.devices() / step_devices)
                                             : fmt::format("mesh: data={},{}={}", std::max(1, per_slice / step_devices),
                                                           axis.name, step_devices);
    throw InputError(fills_slices ? "dcn_mesh" : "mesh",
                     fmt::format("the step is sharded over {}, and no mesh changes that: along {}={} the system would "
                                 "only run copies of it",
                                 format_count(step_devices, "device"), axis.name, axis.size()),
                     fmt::format("for data-parallel copies, write `{}`; to shard it over all {} devices, compile it "
                                 "again, as podsim.predict does",
                                 example, fabric.devices()));
  }
}

// Which axes the collectives of rank 0 run along.
class AxesInUse {
 public:
  AxesInUse(const Program& program, std::vector<AxisOfStep> axes, int step_devices)
      : axes_(std::move(axes)), step_devices_(step_devices) {
    std::erase_if(axes_, [](const AxisOfStep& axis) { return axis.size == 1; });
    for (const GroupSet& set : program.group_sets()) {
      if (!set.groups().empty()) first_groups_[set.name()] = &set.groups(0);
    }
    add_ops(program.ops(), 1);
  }

  // How the collectives disagree with the mesh. Empty if they do not.
  std::string doubt() const {
    if (bytes_off_axes_ > kMostBytesOffAxes * bytes_)
      return fmt::format("{} of its collectives' bytes go over groups that are no whole axes of this mesh",
                         format_percent(bytes_off_axes_ / bytes_));
    for (std::size_t i = 1; i < axes_.size() && !has_messages_; ++i) {
      const auto tells_apart = [&](const std::vector<bool>& spanned) { return spanned[i - 1] != spanned[i]; };
      if (std::ranges::none_of(spans_, tells_apart))
        return fmt::format("none of its collectives tells `{}` from `{}`", axes_[i - 1].whole.name,
                           axes_[i].whole.name);
    }
    return "";
  }

 private:
  void add_ops(const google::protobuf::RepeatedPtrField<Op>& ops, double times) {
    for (const Op& op : ops) {
      add_ops(op.repeat().ops(), times * static_cast<double>(op.repeat().times()));
      has_messages_ = has_messages_ || op.has_send();
      if (!op.has_collective()) continue;
      const Collective& collective = op.collective();
      const double bytes = times * static_cast<double>(collective.size());
      bytes_ += bytes;
      for (const DeviceGroup& pair : collective.pairs()) add_group(pair);
      const auto group = first_groups_.find(collective.group_set());
      if (group != first_groups_.end() && !add_group(*group->second)) bytes_off_axes_ += bytes;
    }
  }

  // Returns whether the group's ranks within the first replica fill whole axes.
  bool add_group(const DeviceGroup& group) {
    std::vector<bool> spanned(axes_.size());
    int members = 0;
    int room = 1;
    for (const int rank : group.devices()) {
      if (rank >= step_devices_) continue;
      ++members;
      for (std::size_t i = 0; i < axes_.size(); ++i) {
        const auto place_of = [&](int own) { return own / axes_[i].stride % axes_[i].whole.size(); };
        if (spanned[i] || place_of(rank) == place_of(group.devices(0))) continue;
        spanned[i] = true;
        room *= axes_[i].size;
      }
    }
    spans_.insert(std::move(spanned));
    return members == room;
  }

  std::vector<AxisOfStep> axes_;
  int step_devices_;
  std::map<std::string, const DeviceGroup*> first_groups_;
  std::set<std::vector<bool>> spans_;
  double bytes_ = 0;
  double bytes_off_axes_ = 0;
  bool has_messages_ = false;  // A trace's sends may tell axes apart too.
};

bool has_sides(const std::vector<AxisOfStep>& axes, std::span<const MeshAxis> own) {
  std::vector<int> sides;
  for (const AxisOfStep& axis : axes) {
    if (axis.size > 1) sides.push_back(axis.size);
  }
  return std::ranges::equal(sides, own, {}, {}, &MeshAxis::size);
}

}  // namespace

MeshSpec meshes_for(const Program& program, int step_devices, std::span<const MeshAxis> own, MeshSpec spec,
                    const Fabric& fabric, Notices& notices) {
  const bool takes_own = !spec.has_mesh() && !own.empty();
  if (takes_own) spec.set_mesh(lower_case(text_of_axes(own, &MeshAxis::in_slice, 1)));
  if (spec.has_mesh()) choose_axes_across_slices(takes_own ? own : own.first(0), step_devices, fabric, spec);

  // Without a mesh, it will be inferred from the collectives, and only `dcn_mesh` can be at fault.
  std::vector<AxisOfStep> axes = axes_of_step(resolve_mesh(spec, fabric), step_devices);
  if (!spec.has_mesh()) std::erase_if(axes, [](const AxisOfStep& axis) { return axis.whole.across_slices == 1; });
  refuse_replicas_as_shards(axes, step_devices, fabric);
  if (!spec.has_mesh() || spec.mesh() == program.mesh()) return spec;

  std::string doubt;
  if (own.empty()) {
    doubt = AxesInUse(program, axes, step_devices).doubt();
  } else if (!has_sides(axes, own)) {
    std::vector<MeshAxis> whole;
    for (const MeshAxis& axis : own) whole.push_back({axis.name, axis.size()});
    doubt = "its own mesh is " + text_of_axes(whole, &MeshAxis::in_slice, 1);
  }
  if (!doubt.empty()) {
    notices.warn("mesh_not_of_step",
                 fmt::format("`mesh` only places the devices: the step keeps the sharding that it was compiled with, "
                             "and {}. To try another, compile it again",
                             doubt));
  }
  return spec;
}

}  // namespace podsim
