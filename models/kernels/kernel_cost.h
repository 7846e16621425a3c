#pragma once

#include <cstdint>
#include <optional>

#include <vector>
#include "engine/base/notices.h"
#include "models/chips/device_model.h"

namespace podsim {

inline constexpr std::string_view kBlocksExceedVmem = "blocks_exceed_vmem";  // The code of a notice.

// Whether an op is work for one device's own units.
bool is_kernel(const Op& op);

// What an op asks of one device's units; nothing if it is not a kernel. Errors name fields of the op's action.
std::optional<OpCost> kernel_cost(const Op& op, const DeviceModel& device, Notices& notices);

struct AttentionBlock {
  double queries;
  double keys;

  bool operator==(const AttentionBlock&) const = default;
};

// Of the blocks that well-tuned attention chooses from, those that divide these lengths.
std::vector<AttentionBlock> unpadded_tuned_blocks(double queries, double keys);

// In the order of TimeCategory.
enum class Bound : std::uint8_t { kMatrix, kVector, kDma, kMemory, kOnChip, kOverhead };

// The unit that bounds an op. That is HBM only if its bytes take longer than all of the core's own work.
Bound what_bounds(const OpCost& cost, const DeviceModel& device);

}  // namespace podsim
