#include "analysis/timeline/link_power.h"

#include <numeric>

#include "analysis/summary/energy.h"

namespace podsim {

LinkPower::LinkPower(const RunSubject& run, const Selection& shown)
    : rows_(shown.rows.size()), shared_watts_(shown.link_rows.size()) {
  const Fabric& fabric = run.pod.fabric;
  const auto row_of = [&](DeviceId device) { return shown.rows.index_of(run.folding.devices.class_of(device)); };
  const bool shows_all = std::ssize(shown.devices) == fabric.devices();
  std::vector<int> devices_in_row(rows_);
  for (std::size_t i = 0; i < shown.devices.size(); ++i)
    ++devices_in_row[row_of(run.placement.device_of(shown.devices[i])).value()];

  std::vector<std::vector<Term>> by_row(rows_);
  for (std::size_t i = 0; i < shown.links.size(); ++i) {
    const Link& link = fabric.link(shown.links[i]);
    if (!link.is_ici()) continue;
    const int link_row = shown.link_rows.index_of(run.folding.links.class_of(shown.links[i])).value();
    const double watts = ici_energy(run.pod.device.chip(), link.bandwidth);
    const std::optional<ChipId> chip = chip_at(fabric, shown.links[i], link.source());
    if (!chip) shared_watts_[link_row] += watts / static_cast<double>(shown.devices.size());
    for (int core = 0; chip && core < fabric.devices_per_chip(); ++core) {
      const DeviceId device = fabric.device_id(*chip, core);
      if (!shows_all && !shown.devices.index_of(run.placement.rank_of(device))) continue;
      const int row = row_of(device).value();
      auto term = std::ranges::find(by_row[row], link_row, &Term::link_row);
      if (term == by_row[row].end()) term = by_row[row].insert(term, {row, link_row, 0});
      term->watts += watts / fabric.devices_per_chip() / devices_in_row[row];
    }
  }
  for (const std::vector<Term>& terms : by_row) terms_.insert(terms_.end(), terms.begin(), terms.end());
}

std::vector<double> LinkPower::watts(std::span<const float> busy_shares) const {
  std::vector<double> watts(rows_,
                            std::inner_product(shared_watts_.begin(), shared_watts_.end(), busy_shares.begin(), 0.0));
  for (const Term& term : terms_) watts[term.row] += term.watts * busy_shares[term.link_row];
  return watts;
}

}  // namespace podsim
