#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "models/pod/placed_job.h"
#include "models/pod/prepare/communicators.h"
#include "models/program/program.pb.h"
#include "topology/placement/placement.h"

namespace podsim {

// The devices that run an op. Without a set, all do.
using RunsOn = std::optional<DeviceSetId>;
using DeviceSets = IdVector<DeviceSetId, std::vector<DeviceId>>;

// Whether all slices do the same, so that the first can stand for the rest.
bool treats_slices_alike(const Program& program, const Placement& placement);

// Works out which devices a program's ranks, axes and groups mean. Errors name fields of the op.
class Addressing {
 public:
  Addressing(const Pod& pod, const Placement& placement, const Program& program, int slices,
             Communicators& communicators);

  // From now on, ranks, axes and groups are this job's. Returns its devices.
  DeviceSetId enter(const PlacedJob& job);
  const Placement& placement() const { return *placement_; }

  RunsOn device_set(const Op& op, RunsOn enclosing);
  const DeviceSets& device_sets() const { return device_sets_; }
  bool overlap(RunsOn one, RunsOn other) const;

  ParticipantMapId groups(const Collective& collective);
  ParticipantMapId everyone();
  ParticipantMapId each_alone();
  ParticipantMapId senders(const Send& send, RunsOn runs_on);
  ParticipantMapId receivers(const Recv& recv, RunsOn runs_on);
  ParticipantMapId one_sided(const Transfer& transfer);

  std::vector<std::pair<DeviceId, DeviceId>> pairs(const Collective& permute) const;

 private:
  struct Peer {
    std::optional<int> rank;
    const std::string* next;
    const std::string* previous;
  };
  using GroupsField = google::protobuf::RepeatedPtrField<DeviceGroup>;

  DeviceId device(int rank, const std::string& field) const;
  const Placement& placement_with(const std::string& axis, const std::string& field) const;
  std::vector<DeviceId> members_of(RunsOn runs_on) const;
  std::vector<DeviceId> select_devices(const Op& op, RunsOn enclosing) const;
  ParticipantMapId along_axes(const Collective& collective);
  ParticipantMapId listed(const GroupsField& groups, const std::string& field);
  ParticipantMapId channels(const Peer& peer, std::int64_t tag, RunsOn runs_on, bool receives);

  const Pod& pod_;
  const Placement* placement_;
  const Program* program_;
  RunsOn job_devices_;
  int slices_;
  Communicators& communicators_;
  mutable std::optional<Placement> physical_;  // Made when an op first names an axis that the mesh lacks.
  DeviceSets device_sets_;

  // By a fingerprint of how the op spells them.
  std::unordered_map<std::uint64_t, DeviceSetId> known_sets_;
  std::unordered_map<std::uint64_t, ParticipantMapId> known_maps_;
};

}  // namespace podsim
