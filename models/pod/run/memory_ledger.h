#pragma once

#include <optional>

#include "engine/sim/slab.h"
#include "models/pod/prepare/resolved_program.h"
#include "models/pod/result/observer.h"
#include "models/pod/result/run_record.h"

namespace podsim {

using HbmBufferId = Id<struct HbmBufferTag>;

// The HBM and the host's memory that each device holds. A buffer is reserved when its op is issued, and takes space
// once that op runs.
class MemoryLedger {
 public:
  MemoryLedger(const ResolvedProgram& program, IdVector<DeviceClassId, RunRecord::Device>& totals,
               RunObserver* observer);

  HbmBufferId reserve(DeviceClassId device, OpId allocation);
  void allocate(HbmBufferId id, Duration now);

  // The latest buffer of the freed name that is not yet freed. There is none on a repeat's first trip, if the
  // allocation comes later in its body.
  std::optional<HbmBufferId> claim(DeviceClassId device, OpId free);
  void free(HbmBufferId id, Duration now);

  // Issues and runs an allocation or a free.
  void book(DeviceClassId device, OpId op, Duration now);

  // Reports the buffers that were never freed.
  void close(Duration now);

 private:
  struct Buffer {
    DeviceClassId device;
    OpId op;
    std::optional<HbmBufferId> earlier;  // The one of the same name before it.
    Duration start{};
    std::int64_t number = 0;  // Among the device's allocations, from 1; 0 unless it holds space.
  };
  struct Name {
    std::optional<HbmBufferId> latest;
    bool was_reserved = false;
  };
  struct Device {
    std::int64_t held = 0;
    std::int64_t held_on_host = 0;
    MemoryByContent by_content{};
    std::array<std::int64_t, Op::Certainty_ARRAYSIZE> by_certainty{};
    std::int64_t allocations = 0;
    std::int64_t peak_number = 0;
  };

  Name& name_on(DeviceClassId device, NameId name) { return names_[name * devices_.size() + device]; }
  void report(const Buffer& buffer, Duration now);

  const ResolvedProgram& program_;
  IdVector<DeviceClassId, RunRecord::Device>& totals_;
  RunObserver* observer_;
  IdVector<DeviceClassId, Device> devices_;
  std::vector<Name> names_;  // By name first, since devices are booked in turn. Empty until a named buffer is reserved.
  Slab<HbmBufferId, Buffer> buffers_;
};

}  // namespace podsim
