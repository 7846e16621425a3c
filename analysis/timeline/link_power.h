#pragma once

#include <span>
#include <vector>

#include "analysis/timeline/selection.h"

namespace podsim {

// Shares out the power of ICI links among devices. A link's goes to the chip that it leaves, and that of a link which
// leaves a switch goes to all devices alike.
class LinkPower {
 public:
  LinkPower(const RunSubject& run, const Selection& shown);

  // For each row of devices, what one of them spends in watts while each row of links is this busy.
  std::vector<double> watts(std::span<const float> busy_shares) const;

 private:
  struct Term {
    int row;
    int link_row;
    double watts;  // At the link's full rate.
  };

  std::size_t rows_;
  std::vector<Term> terms_;
  std::vector<double> shared_watts_;  // By row of links.
};

}  // namespace podsim
