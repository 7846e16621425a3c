#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/sim/fair_share.h"
#include "models/pod/options.pb.h"
#include "models/pod/prepare/steps.h"
#include "topology/symmetry/symmetry.h"

namespace podsim {

// The resources of a device, in the order of their ids.
enum class Unit : std::uint8_t { kMxu, kVpu, kHbm, kLookup };
inline constexpr int kUnits = 4;

// What limits an exchange.
enum class Medium : std::uint8_t { kIci, kDcn, kHost };

// A phase of an exchange as the engine runs it, for a whole class of parties.
struct Leg {
  Duration latency{};
  double seconds_per_byte = 0;
  std::vector<Demand> demands;
  Medium medium = Medium::kIci;
  std::optional<Cut> cut;
};

// A program on a pod, reduced to one row for each class of devices and one for each class of links.
class FoldedRun {
 public:
  struct Seat {
    int row;
    int party;   // Its class.
    int ticket;  // The counter of ops issued from this seat; kNone where nobody else is awaited.
  };
  struct Route {
    int party;
    int first_leg;
    int legs;
    int algorithm;
  };

  // Errors name fields of the program, which must outlive this, as must the pod and the placement.
  FoldedRun(const Pod& pod, const Placement& placement, const Program& program, const RunOptions& options,
            Warnings& warnings);

  const Pod& pod() const { return pod_; }
  const Placement& placement() const { return placement_; }
  const Program& program() const { return program_; }
  const RunOptions& options() const { return options_; }
  const Steps& steps() const { return steps_; }

  int rows() const { return symmetry_.devices.count(); }
  int link_rows() const { return symmetry_.links.count(); }
  int row_of_device(DeviceId device) const { return symmetry_.devices.of[device % symmetry_.devices.of.size()]; }
  int row_of_link(LinkId link) const { return symmetry_.links.of[link % symmetry_.links.of.size()]; }
  DeviceId device_of_row(int row) const { return symmetry_.devices.first[row]; }
  const Link& link_of_row(int row) const { return pod_.fabric.link(symmetry_.links.first[row]); }
  int devices_in_row(int row) const { return symmetry_.devices.size[row] * slice_copies(); }
  int links_in_row(int row) const { return symmetry_.links.size[row] * slice_copies(); }

  static ResourceId resource(int row, Unit unit) { return row * kUnits + static_cast<int>(unit); }
  ResourceId link_resource(int link_row) const { return rows() * kUnits + link_row; }
  ResourceId cut_resource() const { return link_resource(link_rows()); }  // Has no capacity.

  // The steps that a row runs, in order.
  const std::vector<int>& script(int row) const { return scripts_[roles_.of[device_of_row(row)]]; }
  double total_ops() const { return total_ops_; }

  // Null if the row takes no part in the step's exchange.
  const Seat* seat(const Step& step, int row) const;
  int slices_in_step() const { return slices_in_step_; }  // The most that any one group spans.
  int tickets() const { return tickets_; }
  int arrivals_awaited(int party) const { return arrivals_[party]; }
  const Party& party(int party) const { return exchanges_.parties()[symmetry_.parties.first[party]]; }
  const Route& route(const Step& step, int party) const;
  const Route& first_route(const Step& step) const { return route(step, seats_[first_seat_[step.family]].party); }
  const std::string& algorithm_name(const Route& route) const { return exchanges_.algorithm_name(route.algorithm); }

  int leg_index(const Route& route, int outage, int phase) const {
    return route.first_leg + outage * route.legs + phase;
  }
  int legs() const { return static_cast<int>(legs_.size()); }
  const Leg& leg(int index) const { return legs_[index]; }

 private:
  int slice_copies() const { return pod_.fabric.slices() / slices_; }
  void assign_roles(const std::vector<std::vector<DeviceId>>& audiences);
  void count_ops();
  void fold_families();
  void fold_patterns();
  Leg fold_phase(const Pattern& pattern, std::span<const Pattern::Entry> entries, int outage, int index,
                 LoadSum& sum) const;

  const Pod& pod_;
  const Placement& placement_;
  const Program& program_;
  RunOptions options_;
  int slices_;  // Those that are simulated.
  Exchanges exchanges_;
  Steps steps_;
  Classes roles_;  // Devices that run the same steps.
  std::vector<std::vector<int>> scripts_;
  Symmetry symmetry_;
  double total_ops_ = 0;

  std::vector<Seat> seats_;
  std::vector<int> first_seat_;  // Of each family.
  int tickets_ = 0;
  int slices_in_step_ = 1;
  std::vector<int> arrivals_;
  std::vector<std::vector<Route>> routes_;  // Of each pattern.
  std::vector<Leg> legs_;
};

}  // namespace podsim
