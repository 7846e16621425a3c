#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "models/collectives/collective_group.h"
#include "models/pod/pod.h"

namespace podsim {

// Devices that act together. The k-th op that each member issues on a party meets the k-th of the others.
struct Party {
  enum class Kind : std::uint8_t {
    kGroup,
    kChannel,   // A sender, then a receiver.
    kOneSided,  // The same, but the receiver issues nothing.
  };

  Kind kind;
  std::vector<DeviceId> members;
  int slice_copies = 1;
  std::int64_t tag = 0;

  int size() const { return static_cast<int>(members.size()) * slice_copies; }
};

// The party on which each device issues some op. Devices without a seat skip the op.
struct Family {
  struct Seat {
    DeviceId device;
    int party;
  };

  std::vector<Seat> seats;
  bool receives = false;
};

// The traffic of one kind of exchange, on each party that it runs on.
struct Pattern {
  struct Entry {
    int party;
    int first_phase;
    int phase_count;
    int algorithm;  // Index of its name.
  };

  std::vector<Entry> entries;
  std::vector<std::vector<Phase>> phases;  // For each outage.
  double launch = 0;
  bool used = false;
  bool runs_alone = true;  // Every op of it is a fence on all devices.
};

// All communication of one program: who meets whom, and what that puts on which links. Each is worked out once.
class Exchanges {
 public:
  struct GroupList {
    std::vector<std::vector<DeviceId>> groups;
    int slice_copies = 1;
    std::uint64_t axes_across_slices = 0;  // Tells apart groups that differ only in slices that are not simulated.
  };
  struct Channel {
    DeviceId from;
    DeviceId to;
  };

  // Only the first `slices` slices are simulated; the others behave like them.
  Exchanges(const Pod& pod, Routing routing, int slices);

  // These return families.
  int add_groups(GroupList list);
  int add_channels(std::span<const Channel> channels, Party::Kind kind, std::int64_t tag, bool receives);

  // These return patterns, on the circuits that are set now.
  int collective(int family, const Collective& collective, bool is_fence);
  int permute(int family, const std::vector<std::pair<DeviceId, DeviceId>>& pairs, bool is_fence);
  int point_to_point(int family);
  int host_copy(int family, Way way);
  int reconfigure(int family, bool twisted);

  bool twisted() const { return wirings_[wiring_].fabric->twisted(); }
  const std::vector<Party>& parties() const { return parties_; }
  const std::vector<Family>& families() const { return families_; }
  const std::vector<Pattern>& patterns() const { return patterns_; }
  const std::string& algorithm_name(int index) const { return algorithm_names_[index]; }

  // Frees the traffic, once it has been folded.
  void drop_phases();

 private:
  // One setting of the optical switches.
  struct Circuits {
    const Fabric* fabric;
    std::vector<std::unique_ptr<Router>> routers;  // For each outage.
    int point_to_point = -1;
    std::vector<bool> routed;  // By party.
  };
  struct Groups {
    GroupList list;
    std::vector<int> parties;
  };
  struct Candidate {
    int pattern;
    double seconds;
    double seconds_per_byte;
  };
  using PatternKey = std::tuple<int, int, int, std::uint64_t>;  // Circuits, family, what is done, and how.

  void add_wiring(const Fabric& fabric);
  int party_of(Party party, std::uint64_t distinction);
  int new_pattern(double launch);
  template <typename Plan>
  void add_entry(int pattern, int party, const std::string& algorithm, Plan plan);
  const Candidate& candidate(int family, Collective::Kind kind, Collective::Algorithm algorithm);
  const std::vector<CollectiveGroup>& groups_of(int family);
  int use(int pattern, int family, bool is_fence);

  const Pod& pod_;
  Routing routing_;
  int slices_;
  std::unique_ptr<Fabric> rewired_;
  std::vector<Circuits> wirings_;
  int wiring_ = 0;

  std::vector<Party> parties_;
  std::unordered_map<std::uint64_t, int> party_ids_;
  std::vector<Family> families_;
  std::map<int, Groups> groups_;
  std::map<std::pair<int, int>, std::vector<CollectiveGroup>> collective_groups_;
  std::vector<Pattern> patterns_;
  std::map<PatternKey, Candidate> known_;
  std::vector<std::string> algorithm_names_;
};

}  // namespace podsim
