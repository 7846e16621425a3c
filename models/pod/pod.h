#pragma once

#include <optional>

#include "engine/base/errors.h"
#include "models/chips/device_model.h"
#include "models/stacks/xla_flags.h"
#include "topology/graph/fabric.h"
#include "topology/graph/faults.h"

namespace podsim {

// The hardware that a program runs on, and the software that runs it.
struct Pod {
  // Errors name fields of `layout`.
  Pod(const Chip& chip, bool ideal, Layout layout, Stack stack = {})
      : stack(ideal ? Stack() : std::move(stack)),
        xla(xla_settings_of(this->stack, chip)),
        device(chip, ideal, xla.scoped_vmem_kib * 1024),
        layout(std::move(layout)),
        fabric(chip.fabric(), this->layout),
        faults(fabric, this->layout) {
    if (chip.fabric().direct_dcn()) this->stack.clear_dcn_message_time();
  }

  // The share of a link's nominal rate that is sustained.
  double efficiency(const Link& link) const {
    const Calibration& calibration = device.calibration();
    if (link.is_ici() || link.kind == LinkKind::kDieToDie) return calibration.ici_efficiency();
    if (link.kind != LinkKind::kPcie) return calibration.dcn_efficiency();
    return calibration.pcie_efficiency() * (link.host_side == HostSide::kTo ? calibration.to_host_share() : 1);
  }

  // A collective opens with a barrier among its members, which a permute or a message can do without.
  double message_launch() const {
    const Calibration& calibration = device.calibration();
    return calibration.has_permute_launch() ? calibration.permute_launch() : calibration.collective_launch();
  }

  Stack stack;
  XlaSettings xla;
  DeviceModel device;
  Layout layout;
  Fabric fabric;
  Faults faults;
  std::optional<Chip> before_override;  // If the scenario changes the chip.
};

}  // namespace podsim
