#include "models/pod/prepare/phase_folder.h"

#include <cmath>

#include "engine/base/check.h"
#include "models/pod/prepare/traffic_plan.h"
#include "models/pod/prepare/unit_use.h"

namespace podsim {

void PhaseFolder::fold(std::span<const Use> uses, double launch_s, FoldedPhase& folded) {
  const Phase& own = uses.front().phase;
  const auto [busiest, seconds_per_byte] = busiest_link(pod_.fabric, own);
  const bool is_ici = busiest == nullptr || busiest->is_ici() || busiest->kind == LinkKind::kDieToDie;
  folded.category = is_ici ? TimeCategory::kIci : own.dcn_messages > 0 ? TimeCategory::kDcn : TimeCategory::kHost;
  folded.latency = to_duration(launch_s + phase_latency(pod_, own));
  if (own.cut) {
    const auto original = [&](ChipId chip) {
      return pod_.fabric.chip_of(folding_.devices.original(pod_.fabric.device_id(chip, 0)));
    };
    folded.cut = {original(own.cut->from), original(own.cut->to)};
    folded.on_links = {0, {{folding_.no_path(), 1}}};
  } else {
    folded.cut.reset();
    load_links(uses);
    take(seconds_per_byte, folded.on_links);
  }
  if (pod_.device.ideal()) return;
  const double hbm_seconds = own.hbm_bytes / pod_.device.hbm_bandwidth();
  for (const Use& use : uses) {
    for (const DeviceId device : use.members) {
      if (const auto id = folding_.devices.represented_by(device))
        seconds_.add(Folding::resource(*id, Unit::kHbm), hbm_seconds);
    }
  }
  take(hbm_seconds / kHbmWeight, folded.in_hbm);
}

void PhaseFolder::load_links(std::span<const Use> uses) {
  double routed = 0;
  double represented = 0;
  for (const Use& use : uses) {
    for (const auto& [link, bytes] : use.phase.loads) {
      routed += bytes;
      const auto id = folding_.links.represented_by(link);
      if (!id) continue;
      represented += bytes * folding_.links.built_size(*id);
      seconds_.add(folding_.resource(*id), bytes / pod_.fabric.link(link).bandwidth);
    }
  }
  check_invariant(std::abs(represented - routed) <= 1e-6 * routed, "folding conserves the bytes on links");
}

void PhaseFolder::take(double seconds_per_byte, FoldedPhase::Part& part) {
  part.seconds_per_byte = seconds_per_byte;
  part.demands.clear();
  part.demands.reserve(seconds_.size());
  seconds_.drain([&](ResourceId id, double seconds) { part.demands.push_back({id, seconds / seconds_per_byte}); });
}

}  // namespace podsim
