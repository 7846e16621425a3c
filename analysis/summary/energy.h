#pragma once

#include <optional>

#include "analysis/summary/summary.pb.h"
#include "engine/base/notices.h"
#include "models/chips/chip.pb.h"

namespace podsim {

// A device's share of its chip's power; hosts, switches and cooling are left out:
//
//   watts = idle + (peak - idle) x (0.7 MXU + 0.1 vector unit + 0.2 HBM), each unit by its busy share
//
// The three weights are assumed. The rule is linear, so it turns busy seconds into joules as well.
double device_energy(const Chip& chip, double elapsed, double mxu, double vpu, double hbm);

// What chips spend beside that on moving these bytes, counted on each link that they cross.
inline double ici_energy(const Chip& chip, double link_bytes) { return 8e-12 * chip.ici_pj_per_bit() * link_bytes; }

// From the summary's time, chips and energy:
//
//   site energy = PUE x (chips' energy + time x chips x (host + network power) + bits between slices x their energy)
//   operational = site energy x the grid's carbon
//   embodied    = chips x the carbon of making each x time / lifetime
void account_for_site(const Chip& chip, const Billing& billing, Summary& summary, Notices& notices);

// USD a chip-hour, if there is such a price.
std::optional<double> chip_price(const Chip& chip, Billing::Pricing pricing, Notices& notices);

void warn_of_estimated_power(const Chip& chip, Notices& notices);

}  // namespace podsim
