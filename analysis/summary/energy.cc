#include "analysis/summary/energy.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/quantity.h"
#include "models/chips/catalog.h"

namespace podsim {

double device_energy(const Chip& chip, double elapsed, double mxu, double vpu, double hbm) {
  const double range = std::max(0.0, chip.power_peak() - chip.power_idle());
  return (chip.power_idle() * elapsed + range * (0.7 * mxu + 0.1 * vpu + 0.2 * hbm)) / chip.fabric().devices_per_chip();
}

void account_for_site(const Chip& chip, const Billing& billing, Summary& summary, Notices& notices) {
  constexpr double kJoulesPerKwh = 3.6e6;
  if (!summary.has_energy_j()) return notices.no_effect(billing.has_site(), "system.site", "on a run without energy");
  const Site& site = billing.site();
  const double chip_seconds = summary.chips() * summary.time_s();
  summary.set_site_energy_j(site.pue() *
                            (summary.energy_j() + chip_seconds * (chip.host_power() + chip.network_power()) +
                             8e-12 * chip.dcn_pj_per_bit() * summary.dcn_bytes()));
  summary.mutable_carbon()->set_operational_kg(summary.site_energy_j() / kJoulesPerKwh * site.grams_per_kwh() / 1000);
  if (chip.has_embodied_kg())
    summary.mutable_carbon()->set_embodied_kg(chip.embodied_kg() * chip_seconds /
                                              (site.lifetime_years() * kSecondsPerYear));
  if (!billing.has_site()) return;
  *summary.mutable_site() = site;
  for (const char* figure : {"host_power", "embodied_kg"}) {
    if (source_of(chip, figure) == nullptr) {
      notices.warn("unknown_site_figure", fmt::format("{} has no known {}, so that is left out; set system.override.{}",
                                                      chip.name(), figure, figure));
    } else if (is_estimated(chip, figure)) {
      notices.warn("estimated_site_figure",
                   fmt::format("the site's figures rest on an estimate of {}'s {}", chip.name(), figure));
    }
  }
}

std::optional<double> chip_price(const Chip& chip, Billing::Pricing pricing, Notices& notices) {
  const char* figure = pricing == Billing::ON_DEMAND  ? "price"
                       : pricing == Billing::ONE_YEAR ? "price_1_year"
                                                      : "price_3_years";
  const auto* field = Chip::descriptor()->FindFieldByName(figure);
  if (!Chip::GetReflection()->HasField(chip, field)) {
    // To choose a pricing is to ask for the cost.
    notices.add({"unknown_price", pricing == Billing::ON_DEMAND ? Notices::Level::kNote : Notices::Level::kWarning,
                 fmt::format("{} has no known {}, so its cost is unknown, and 0 in JSON; set system.override.{}",
                             chip.name(), figure, figure)});
    return std::nullopt;
  }
  if (is_estimated(chip, figure))
    notices.note("estimated_price", fmt::format("cost rests on an estimate of {}'s price", chip.name()));
  return Chip::GetReflection()->GetDouble(chip, field);
}

void warn_of_estimated_power(const Chip& chip, Notices& notices) {
  if (!chip.has_power_peak()) {
    notices.warn("unknown_power", fmt::format("{} has no power_peak, so energy leaves out its work", chip.name()));
  } else if (is_estimated(chip, "power_idle") || is_estimated(chip, "power_peak")) {
    notices.note("estimated_power", fmt::format("energy rests on estimates of {}'s power", chip.name()));
  }
}

}  // namespace podsim
