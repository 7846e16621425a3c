#include "models/pod/run/spare_hbm.h"

#include <algorithm>
#include <utility>

namespace podsim {

void SpareHbm::catch_up(Duration now) {
  if (now == now_) return;
  if (!phases_.empty()) serve(phases_, now_, now, RendezvousId(-1));
  now_ = now;
  kernels_.erase(kernels_.begin(), std::ranges::find_if(kernels_, [&](const Kernel& one) { return one.to > now; }));
}

Duration SpareHbm::earliest_end(RendezvousId id) {
  const auto own = std::ranges::find(phases_, id, &Phase::id);
  if (own == phases_.end()) return now_;
  Phases copy = phases_;
  const Duration end = serve(copy, now_, Duration::max(), id);
  if (end == now_) phases_.erase(own);  // Another rendezvous may get its id at this same instant.
  return end;
}

double SpareHbm::served_by(Duration time, Look& last) const {
  if (last.added != added_ || last.time < now_) last = {now_, added_, phases_};
  serve(last.phases, std::exchange(last.time, time), time, RendezvousId(-1));
  double served = added_;
  for (const Phase& phase : last.phases) served -= phase.left * phase.weight;
  return served;
}

Duration SpareHbm::serve(Phases& phases, Duration now, Duration limit, RendezvousId awaited) const {
  auto kernel = kernels_.begin();
  while (!phases.empty()) {
    // Until `change`, the same phases share the same bandwidth.
    Duration change = limit;
    double weight = 0;
    Phase* first = nullptr;
    for (Phase& phase : phases) {
      if (phase.start > now) {
        change = std::min(change, phase.start);
        continue;
      }
      weight += phase.weight;
      if (first == nullptr || phase.left < first->left) first = &phase;
    }
    if (first != nullptr) {
      while (kernel != kernels_.end() && kernel->to <= now) ++kernel;
      const bool is_busy = kernel != kernels_.end() && kernel->from <= now;
      if (kernel != kernels_.end()) change = std::min(change, is_busy ? kernel->to : kernel->from);
      const double rate = (is_busy ? std::max(0.0, kernel->spare) : 1) / weight;
      const double seconds = 1e-12 * static_cast<double>((change - now).count());
      const double can_do = rate * (seconds + 0.5e-12);  // The clock rounds an end.
      const bool ends = first->left <= can_do;
      const double done = ends ? first->left : rate * seconds;
      for (Phase& phase : phases) phase.left -= phase.start <= now ? done : 0;
      if (ends) {
        now = done > 0 ? std::min(change, now + to_duration(done / rate)) : now;
        if (first->id == awaited) return now;
        *first = phases.back();
        phases.pop_back();
        continue;
      }
    }
    now = change;
    if (now == limit) break;
  }
  return limit;
}

}  // namespace podsim
