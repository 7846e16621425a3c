#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "models/pod/prepare/exchanges.h"
#include "topology/placement/placement.h"

namespace podsim {

inline constexpr int kNone = -1;

// Works out which devices a program's ranks, axes and groups mean. Errors name fields of the op.
class Addressing {
 public:
  Addressing(const Pod& pod, const Placement& placement, const Program& program, int slices, Exchanges& exchanges);

  // Whether all slices do the same, so that the first can stand for the rest.
  static bool treats_slices_alike(const Program& program, const Placement& placement);

  // An audience is the set of devices that run an op; kNone is everyone.
  int audience(const Op& op, int enclosing);
  const std::vector<std::vector<DeviceId>>& audiences() const { return audiences_; }

  bool overlap(int audience, int other) const;

  // These return families.
  int groups(const Collective& collective);
  int everyone();
  int each_alone();
  int senders(const Send& send, int audience);
  int receivers(const Recv& recv, int audience);
  int one_sided(const Transfer& transfer);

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
  std::vector<DeviceId> members_of(int audience) const;
  int along_axes(const Collective& collective);
  int listed(const GroupsField& groups, const std::string& field);
  int channels(const Peer& peer, std::int64_t tag, int audience, bool receives);
  template <typename Make>
  int remembered(std::uint64_t key, Make make);

  const Pod& pod_;
  const Placement& placement_;
  const Program& program_;
  int slices_;
  Exchanges& exchanges_;
  Warnings no_warnings_;
  Placement physical_;
  std::vector<std::vector<DeviceId>> audiences_;
  std::unordered_map<std::uint64_t, int> known_;
};

}  // namespace podsim
