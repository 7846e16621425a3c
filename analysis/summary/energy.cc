#include "analysis/summary/energy.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/chips/catalog.h"

namespace podsim {

double device_energy(const Chip& chip, double elapsed, double mxu, double vpu, double hbm) {
  const double range = std::max(0.0, chip.power_peak() - chip.power_idle());
  return (chip.power_idle() * elapsed + range * (0.7 * mxu + 0.1 * vpu + 0.2 * hbm)) / chip.fabric().devices_per_chip();
}

std::optional<double> chip_price(const Chip& chip, Billing::Pricing pricing, Warnings& warnings) {
  const char* figure = pricing == Billing::ON_DEMAND  ? "price"
                       : pricing == Billing::ONE_YEAR ? "price_1_year"
                                                      : "price_3_years";
  const auto* field = Chip::descriptor()->FindFieldByName(figure);
  if (!Chip::GetReflection()->HasField(chip, field)) {
    warnings.add(fmt::format("{} has no known {}, so its cost is given as 0; set system.override.{}", chip.name(),
                             figure, figure));
    return std::nullopt;
  }
  if (is_estimated(chip, figure)) warnings.add(fmt::format("cost rests on an estimate of {}'s price", chip.name()));
  return Chip::GetReflection()->GetDouble(chip, field);
}

void warn_of_estimated_power(const Chip& chip, Warnings& warnings) {
  if (!chip.has_power_peak()) {
    warnings.add(fmt::format("{} has no power_peak, so energy leaves out its work", chip.name()));
  } else if (is_estimated(chip, "power_idle") || is_estimated(chip, "power_peak")) {
    warnings.add(fmt::format("energy rests on estimates of {}'s power", chip.name()));
  }
}

}  // namespace podsim
