#include "models/pod/prepare/folded_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "engine/base/hash.h"
#include "models/pod/prepare/likeness.h"

namespace podsim {
namespace {

// Some minutes of work.
constexpr double kMostOps = 1e9;

int slices_to_simulate(const Pod& pod, const Placement& placement, const Program& program, const RunOptions& options) {
  const bool alike = pod.fabric.slices() > 1 && options.fold() && options.jitter() == 0 && pod.faults.empty() &&
                     Addressing::treats_slices_alike(program, placement);
  return alike ? 1 : pod.fabric.slices();
}

// What every device executes, whoever else runs what.
double ops_for_all(const google::protobuf::RepeatedPtrField<Op>& ops) {
  double count = 0;
  for (const Op& op : ops) {
    if (!op.devices().empty() || !op.where().empty() || op.has_transfer()) continue;
    count += 1 + static_cast<double>(op.repeat().times()) * ops_for_all(op.repeat().ops());
  }
  return count;
}

void check_op_count(double ops, int rows) {
  if (ops <= kMostOps) return;
  throw InputError("",
                   fmt::format("the run would execute {:.3g} ops on {} distinct devices, past the limit of {:g}", ops,
                               rows, kMostOps),
                   "repeat fewer times; jitter, faults and `fold: false` make more devices distinct");
}

Medium medium_of(const Fabric& fabric, const Phase& phase, const Link* slowest) {
  if (slowest == nullptr || slowest->is_ici() || slowest->kind == LinkKind::kDieToDie) return Medium::kIci;
  const auto is_nic = [&](const LinkLoad& load) { return fabric.link(load.link).kind == LinkKind::kNicOut; };
  return std::any_of(phase.loads.begin(), phase.loads.end(), is_nic) ? Medium::kDcn : Medium::kHost;
}

}  // namespace

FoldedRun::FoldedRun(const Pod& pod, const Placement& placement, const Program& program, const RunOptions& options,
                     Warnings& warnings)
    : pod_(pod),
      placement_(placement),
      program_(program),
      options_(options),
      slices_(slices_to_simulate(pod, placement, program, options)),
      exchanges_(pod, options.routing(), slices_) {
  if (!options.fold() || options.jitter() > 0)  // No need to build a large system to know.
    check_op_count(ops_for_all(program.ops()) * pod.fabric.devices(), pod.fabric.devices());
  Addressing addressing(pod, placement, program, slices_, exchanges_);
  steps_ = resolve_steps(program, pod.device, addressing, exchanges_, warnings);
  assign_roles(addressing.audiences());
  // Each transfer is an op of its own, so a program of nothing else has nothing to fold but its idle devices.
  const bool is_all_transfers =
      std::ssize(steps_.all) >= pod.fabric.devices() &&
      std::all_of(steps_.all.begin(), steps_.all.end(), [](const Step& step) { return step.op->has_transfer(); });
  symmetry_ = options.fold() && !is_all_transfers
                  ? find_symmetry(pose_symmetry(pod, exchanges_, roles_, options.jitter() > 0))
                  : Symmetry::none(pod.fabric.devices(), slices_ * pod.fabric.links_per_slice(),
                                   static_cast<int>(exchanges_.parties().size()));
  count_ops();
  fold_families();
  fold_patterns();
  exchanges_.drop_phases();
}

void FoldedRun::assign_roles(const std::vector<std::vector<DeviceId>>& audiences) {
  std::vector<std::uint64_t> colours(static_cast<std::size_t>(slices_) * pod_.fabric.devices_per_slice());
  for (std::size_t audience = 0; audience < audiences.size(); ++audience) {
    for (const DeviceId device : audiences[audience]) colours[device] += mix(0, audience);
  }
  roles_ = Classes::by_colour(colours);
  std::vector<std::vector<int>> roles_in(audiences.size());
  for (std::size_t audience = 0; audience < audiences.size(); ++audience) {
    for (const DeviceId device : audiences[audience]) {
      if (roles_.first[roles_.of[device]] == device) roles_in[audience].push_back(roles_.of[device]);
    }
  }
  scripts_.resize(roles_.count());
  for (int step = 0; step < std::ssize(steps_.all); ++step) {
    const int audience = steps_.all[step].audience;
    if (audience == kNone) {
      for (std::vector<int>& script : scripts_) script.push_back(step);
    } else {
      for (const int role : roles_in[audience]) scripts_[role].push_back(step);
    }
  }
}

void FoldedRun::count_ops() {
  std::vector<int> rows_in_role(roles_.count());
  for (int row = 0; row < rows(); ++row) ++rows_in_role[roles_.of[device_of_row(row)]];
  for (int role = 0; role < roles_.count(); ++role) {
    for (const int step : scripts_[role]) total_ops_ += rows_in_role[role] * steps_.all[step].executions;
  }
  check_op_count(total_ops_, rows());
}

void FoldedRun::fold_families() {
  for (int id = 0; id < symmetry_.parties.count(); ++id) {
    std::set<int> member_rows;
    if (party(id).kind == Party::Kind::kGroup) {
      std::set<int> slices;
      for (const DeviceId device : party(id).members) {
        member_rows.insert(row_of_device(device));
        slices.insert(device / pod_.fabric.devices_per_slice());
      }
      slices_in_step_ = std::max(slices_in_step_, static_cast<int>(slices.size()) * party(id).slice_copies);
    }
    arrivals_.push_back(party(id).kind == Party::Kind::kChannel ? 2
                                                                : std::max(1, static_cast<int>(member_rows.size())));
  }
  std::map<std::tuple<int, int, bool>, int> tickets;
  for (const Family& family : exchanges_.families()) {
    first_seat_.push_back(static_cast<int>(seats_.size()));
    for (const auto& [device, id] : family.seats) {
      Seat seat{row_of_device(device), symmetry_.parties.of[id], kNone};
      if (device_of_row(seat.row) != device) continue;
      if (arrivals_[seat.party] > 1)
        seat.ticket = tickets.try_emplace({seat.party, seat.row, family.receives}, tickets.size()).first->second;
      seats_.push_back(seat);
    }
    std::sort(seats_.begin() + first_seat_.back(), seats_.end(),
              [](const Seat& a, const Seat& b) { return a.row < b.row; });
  }
  first_seat_.push_back(static_cast<int>(seats_.size()));
  tickets_ = static_cast<int>(tickets.size());
}

void FoldedRun::fold_patterns() {
  LoadSum sum(cut_resource());
  for (const Pattern& pattern : exchanges_.patterns()) {
    std::vector<Route>& routes = routes_.emplace_back();
    if (!pattern.used) continue;
    const auto class_of = [&](const Pattern::Entry& entry) { return symmetry_.parties.of[entry.party]; };
    std::vector<Pattern::Entry> entries = pattern.entries;
    std::stable_sort(entries.begin(), entries.end(),
                     [&](const auto& a, const auto& b) { return class_of(a) < class_of(b); });
    for (auto begin = entries.begin(); begin != entries.end();) {
      const auto end =
          std::find_if(begin, entries.end(), [&](const auto& entry) { return class_of(entry) != class_of(*begin); });
      routes.push_back({class_of(*begin), static_cast<int>(legs_.size()), begin->phase_count, begin->algorithm});
      for (int outage = 0; outage < std::ssize(pattern.phases); ++outage) {
        for (int index = 0; index < begin->phase_count; ++index)
          legs_.push_back(fold_phase(pattern, {begin, end}, outage, index, sum));
      }
      begin = end;
    }
  }
}

// The work is that of one party. The load on a row's resource is what all parties of the class put on the one link or
// device that stands for the row.
Leg FoldedRun::fold_phase(const Pattern& pattern, std::span<const Pattern::Entry> entries, int outage, int index,
                          LoadSum& sum) const {
  const Phase& own = pattern.phases[outage][entries.front().first_phase + index];
  const double overhead = (index == 0 ? pattern.launch : 0) + own.steps * pod_.device.calibration().collective_step();
  const double hbm_seconds = pod_.device.ideal() ? 0 : own.hbm_bytes / pod_.device.hbm_bandwidth();
  const auto [link_seconds, slowest] = slowest_link(pod_.fabric, own);
  Leg leg{.latency = to_duration(own.latency + overhead),
          .seconds_per_byte = std::max(link_seconds, hbm_seconds),
          .medium = medium_of(pod_.fabric, own, slowest),
          .cut = own.cut};
  if (leg.cut) {
    leg.demands = {{cut_resource(), 1}};
    return leg;
  }
  for (const Pattern::Entry& entry : entries) {
    for (const auto& [link, bytes] : pattern.phases[outage][entry.first_phase + index].loads) {
      const int row = symmetry_.links.of[link];
      if (symmetry_.links.first[row] == link) sum.add(link_resource(row), bytes / pod_.fabric.link(link).bandwidth);
    }
    for (const DeviceId device : exchanges_.parties()[entry.party].members) {
      const int row = symmetry_.devices.of[device];
      if (device_of_row(row) == device) sum.add(resource(row, Unit::kHbm), hbm_seconds);
    }
  }
  leg.demands.reserve(sum.size());
  sum.drain([&](ResourceId id, double seconds) { leg.demands.push_back({id, seconds / leg.seconds_per_byte}); });
  return leg;
}

const FoldedRun::Seat* FoldedRun::seat(const Step& step, int row) const {
  const Seat* end = seats_.data() + first_seat_[step.family + 1];
  const Seat* found = std::partition_point(seats_.data() + first_seat_[step.family], end,
                                           [&](const Seat& seat) { return seat.row < row; });
  return found != end && found->row == row ? found : nullptr;
}

const FoldedRun::Route& FoldedRun::route(const Step& step, int party) const {
  const std::vector<Route>& routes = routes_[step.pattern];
  if (party < std::ssize(routes) && routes[party].party == party) return routes[party];
  return *std::partition_point(routes.begin(), routes.end(), [&](const Route& route) { return route.party < party; });
}

}  // namespace podsim
