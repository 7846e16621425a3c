#include "models/pod/prepare/addressing.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "engine/base/hash.h"
#include "engine/base/notices.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

// Keeps apart the fingerprints of different ways to name devices.
enum Spelling : std::uint8_t { kAxesGroups, kListedGroups, kGroupSet, kAlone, kChannels };

template <typename Value, typename Make>
Value memoized(std::unordered_map<std::uint64_t, Value>& known, std::uint64_t key, Make make) {
  const auto found = known.find(key);
  return found != known.end() ? found->second : known.emplace(key, make()).first->second;
}

std::uint64_t mix_optional(std::uint64_t seed, std::optional<int> value) { return mix(seed, value ? *value + 1 : 0); }

bool alike_in_all_slices(const google::protobuf::RepeatedPtrField<Op>& ops, const Placement& placement) {
  const auto spans_slices = [&](const std::string& name) {
    const auto axis = placement.find_axis(name);
    return axis ? placement.axes()[*axis].across_slices > 1 : lower_case(name) == "slice";
  };
  return std::all_of(ops.begin(), ops.end(), [&](const Op& op) {
    const auto& where = op.where();
    if (!op.devices().empty() || op.has_transfer() || op.has_flows() || op.send().has_to() || op.recv().has_from() ||
        std::any_of(where.begin(), where.end(), [&](const auto& entry) { return spans_slices(entry.first); }) ||
        spans_slices(op.send().to_next()) || spans_slices(op.send().to_previous()) ||
        spans_slices(op.recv().from_next()) || spans_slices(op.recv().from_previous())) {
      return false;
    }
    const Collective& collective = op.collective();
    if (!collective.groups().empty() || !collective.pairs().empty() || collective.has_group_set()) return false;
    const bool has_order = collective.kind() == Collective::PERMUTE || collective.kind() == Collective::BROADCAST;
    const auto& axes = collective.axes();
    if (has_order && (axes.empty() || std::any_of(axes.begin(), axes.end(), spans_slices))) return false;
    return alike_in_all_slices(op.repeat().ops(), placement);
  });
}

}  // namespace

Addressing::Addressing(const Pod& pod, const Placement& placement, const Program& program, int slices,
                       Communicators& communicators)
    : pod_(pod), placement_(&placement), program_(&program), slices_(slices), communicators_(communicators) {}

DeviceSetId Addressing::enter(const PlacedJob& job) {
  placement_ = &job.placement;
  program_ = job.program;
  physical_ = job.physical;
  known_sets_.clear();
  known_maps_.clear();
  std::vector<DeviceId> devices(job.placement.devices());
  for (int rank = 0; rank < std::ssize(devices); ++rank) devices[rank] = job.placement.device_of(rank);
  std::ranges::sort(devices);
  job_devices_ = device_sets_.add(std::move(devices));
  return *job_devices_;
}

bool treats_slices_alike(const Program& program, const Placement& placement) {
  return alike_in_all_slices(program.ops(), placement);
}

DeviceId Addressing::device(int rank, const std::string& field) const {
  if (rank < placement_->devices()) return placement_->device_of(rank);
  throw InputError(field, fmt::format("there is no device {}", rank),
                   fmt::format("devices are 0 to {}", placement_->devices() - 1));
}

// Beside a mesh's own axes, the physical ones can be named.
const Placement& Addressing::placement_with(const std::string& axis, const std::string& field) const {
  if (placement_->find_axis(axis)) return *placement_;
  Notices unheard;
  if (!physical_) physical_.emplace(pod_.fabric, MeshSpec(), unheard);
  if (physical_->find_axis(axis)) return *physical_;
  throw InputError(field, fmt::format("there is no axis {}", in_quotes(axis)), suggest(axis, placement_->axis_names()));
}

std::vector<DeviceId> Addressing::members_of(RunsOn runs_on) const {
  if (runs_on || job_devices_) return device_sets_[runs_on ? *runs_on : *job_devices_];
  std::vector<DeviceId> all(static_cast<std::size_t>(slices_) * pod_.fabric.devices_per_slice());
  std::iota(all.begin(), all.end(), DeviceId());
  return all;
}

RunsOn Addressing::device_set(const Op& op, RunsOn enclosing) {
  if (op.devices().empty() && op.where().empty() && !op.has_transfer()) return enclosing;
  std::uint64_t key = mix(mix_optional(0, enclosing), op.has_transfer() ? 1 : 0);
  key = mix(key, op.transfer().from());
  for (const int rank : op.devices()) key = mix(key, rank);
  for (const auto& [axis, at] : op.where()) key += mix(mix_text(0, axis), at);
  return memoized(known_sets_, key, [&] { return device_sets_.add(select_devices(op, enclosing)); });
}

std::vector<DeviceId> Addressing::select_devices(const Op& op, RunsOn enclosing) const {
  std::vector<DeviceId> devices;
  for (const int rank : op.devices()) devices.push_back(device(rank, "devices"));
  if (op.has_transfer()) {
    if (!devices.empty())
      throw InputError("devices", "a transfer is an op of the device in `from`", "leave `devices` out");
    devices = {device(op.transfer().from(), "transfer.from")};
  }
  std::sort(devices.begin(), devices.end());
  devices.erase(std::unique(devices.begin(), devices.end()), devices.end());
  if (devices.empty()) devices = members_of(enclosing);
  if (enclosing) {
    const std::vector<DeviceId>& outer = device_sets_[*enclosing];
    std::erase_if(devices, [&](DeviceId id) { return !std::binary_search(outer.begin(), outer.end(), id); });
  }
  for (const auto& [name, given] : std::map<std::string, int>(op.where().begin(), op.where().end())) {
    const Placement& placement = placement_with(name, "where." + name);
    const int axis = *placement.find_axis(name);
    const int size = placement.axes()[axis].size();
    if (given >= size || given < -size) {
      throw InputError("where." + name, fmt::format("axis {} has no position {}", name, given),
                       fmt::format("its positions are 0 to {}; -1 is the last", size - 1));
    }
    const int at = (given + size) % size;
    std::erase_if(devices, [&](DeviceId id) { return placement.coordinate(id, axis) != at; });
  }
  if (devices.empty())
    throw InputError("", "no device runs this op", "check its `devices` and `where`, and those of its repeat");
  return devices;
}

bool Addressing::overlap(RunsOn one, RunsOn other) const {
  if (!one || !other || one == other) return true;
  const std::vector<DeviceId>& others = device_sets_[*other];
  return std::any_of(device_sets_[*one].begin(), device_sets_[*one].end(),
                     [&](DeviceId id) { return std::binary_search(others.begin(), others.end(), id); });
}

ParticipantMapId Addressing::groups(const Collective& collective) {
  const std::array given = {!collective.axes().empty(), !collective.groups().empty(), collective.has_group_set(),
                            !collective.pairs().empty()};
  if (std::count(given.begin(), given.end(), true) > 1) {
    throw InputError("", "the collective's devices are given twice",
                     "keep one of `axes`, `groups`, `group_set` and `pairs`");
  }
  if (!collective.groups().empty()) return listed(collective.groups(), "groups");
  if (!collective.has_group_set()) return along_axes(collective);
  return memoized(known_maps_, mix_text(kGroupSet, collective.group_set()), [&] {
    std::vector<std::string> names;
    for (const GroupSet& set : program_->group_sets()) {
      if (set.name() == collective.group_set()) return listed(set.groups(), "group_set");
      names.push_back(set.name());
    }
    throw InputError("group_set", fmt::format("there is no group set {}", in_quotes(collective.group_set())),
                     suggest(collective.group_set(), names));
  });
}

ParticipantMapId Addressing::everyone() { return along_axes(Collective()); }

ParticipantMapId Addressing::along_axes(const Collective& collective) {
  const Placement& placement = collective.axes().empty() ? *placement_ : placement_with(collective.axes(0), "axes");
  std::vector<int> axes(collective.axes().empty() ? placement.axes().size() : 0);
  std::iota(axes.begin(), axes.end(), 0);
  for (const std::string& name : collective.axes()) {
    placement_with(name, "axes");
    const auto axis = placement.find_axis(name);
    if (!axis) throw InputError("axes", "mesh axes and physical axes are mixed", "name axes of one sort");
    if (std::count(axes.begin(), axes.end(), *axis) > 0)
      throw InputError("axes", fmt::format("axis {} is named twice", name), "keep one");
    axes.push_back(*axis);
  }
  std::erase_if(axes, [&](int axis) { return placement.axes()[axis].size() == 1; });

  const std::uint64_t sort = &placement == placement_ ? 0 : 1;
  std::uint64_t key = mix(kAxesGroups, sort);
  for (const int axis : axes) key = mix(key, axis);
  return memoized(known_maps_, key, [&] {
    GroupList list{placement.groups(axes, slices_)};
    int spanned = 1;
    int built = 1;
    for (const int axis : axes) {
      const int across = placement.axes()[axis].across_slices;
      spanned *= across;
      built *= std::min(across, slices_);
      if (across > slices_) list.axes_across_slices += mix(sort, axis);
    }
    list.unbuilt_members = static_cast<int>(list.groups.front().size()) / built * (spanned - built);
    if (spanned == pod_.fabric.slices()) list.axes_across_slices = spanned - built;
    return communicators_.add_groups(std::move(list));
  });
}

ParticipantMapId Addressing::listed(const GroupsField& groups, const std::string& field) {
  std::uint64_t key = kListedGroups;
  for (const DeviceGroup& group : groups) {
    for (const int rank : group.devices()) key = mix(key, rank);
    key = mix(key, -1);  // No rank, so it marks the group's end.
  }
  return memoized(known_maps_, key, [&] {
    GroupList list;
    std::vector<bool> seen(pod_.fabric.devices());
    for (const DeviceGroup& group : groups) {
      std::vector<DeviceId>& members = list.groups.emplace_back();
      for (const int rank : group.devices()) {
        members.push_back(device(rank, field));
        if (seen[rank])
          throw InputError(field, fmt::format("device {} is listed twice", rank), "groups may not overlap");
        seen[rank] = true;
      }
    }
    return communicators_.add_groups(std::move(list));
  });
}

ParticipantMapId Addressing::each_alone() {
  return memoized(known_maps_, kAlone, [&] {
    GroupList list;
    for (const DeviceId id : members_of(std::nullopt)) list.groups.push_back({id});
    return communicators_.add_groups(std::move(list));
  });
}

std::vector<std::pair<DeviceId, DeviceId>> Addressing::pairs(const Collective& permute) const {
  if (permute.kind() != Collective::PERMUTE) throw InputError("pairs", "only a permute has pairs", "use `groups`");
  std::vector<std::pair<DeviceId, DeviceId>> pairs;
  for (const DeviceGroup& pair : permute.pairs()) {
    if (pair.devices_size() != 2) throw InputError("pairs", "a pair has two devices", "write each as [from, to]");
    pairs.emplace_back(device(pair.devices(0), "pairs"), device(pair.devices(1), "pairs"));
  }
  return pairs;
}

ParticipantMapId Addressing::senders(const Send& send, RunsOn runs_on) {
  return channels({send.has_to() ? std::optional(send.to()) : std::nullopt, &send.to_next(), &send.to_previous()},
                  send.tag(), runs_on, false);
}

ParticipantMapId Addressing::receivers(const Recv& recv, RunsOn runs_on) {
  return channels(
      {recv.has_from() ? std::optional(recv.from()) : std::nullopt, &recv.from_next(), &recv.from_previous()},
      recv.tag(), runs_on, true);
}

ParticipantMapId Addressing::channels(const Peer& peer, std::int64_t tag, RunsOn runs_on, bool receives) {
  const std::string way = receives ? "from" : "to";
  const std::array given = {peer.rank.has_value(), !peer.next->empty(), !peer.previous->empty()};
  if (std::count(given.begin(), given.end(), true) != 1) {
    throw InputError("", "the other device must be named once",
                     fmt::format("give one of `{0}`, `{0}_next` and `{0}_previous`", way));
  }
  const std::uint64_t key = mix_optional(mix(mix_optional(mix(kChannels, tag), runs_on), receives ? 1 : 0), peer.rank);
  return memoized(known_maps_, mix_text(mix_text(key, *peer.next), *peer.previous), [&] {
    const bool is_next = !peer.next->empty();
    const std::string& axis = is_next ? *peer.next : *peer.previous;
    const Placement& placement =
        peer.rank ? *placement_ : placement_with(axis, way + (is_next ? "_next" : "_previous"));
    std::vector<Communicators::Channel> list;
    for (const DeviceId self : members_of(runs_on)) {
      const DeviceId other =
          peer.rank ? device(*peer.rank, way) : placement.shifted(self, *placement.find_axis(axis), is_next ? 1 : -1);
      list.push_back(receives ? Communicators::Channel{other, self} : Communicators::Channel{self, other});
    }
    return communicators_.add_channels(list, Communicator::Kind::kChannel, tag, receives);
  });
}

ParticipantMapId Addressing::one_sided(const Transfer& transfer) {
  const Communicators::Channel channel{device(transfer.from(), "from"), device(transfer.to(), "to")};
  return communicators_.add_channels({&channel, 1}, Communicator::Kind::kOneSided, 0, false);
}

}  // namespace podsim
