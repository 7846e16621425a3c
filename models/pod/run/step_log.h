#pragma once

#include <array>
#include <vector>

#include "models/pod/result/observer.h"
#include "models/pod/run/chip_clock.h"
#include "models/pod/run/memory_ledger.h"
#include "models/pod/run/spare_hbm.h"
#include "models/pod/run/steps.h"

namespace podsim {

// Holds the steps that devices have taken ahead of the clock, until an observer may hear of their usage and memory.
// Once the clock has passed the end of one of the observer's bins, it reports all of that bin, device by device.
// The links' loads pass through the log too, so that the observer hears of none before the earlier bins are complete.
class StepLog final : public UsageRecorder {
 public:
  struct Entry {
    const Step* step;
    Duration start;   // A kernel's is by its chip's clock.
    Duration work{};  // Of a kernel, by that clock too.
  };

  StepLog(const FoldedPlan& plan, RunObserver& observer);

  void follow(DeviceClassId id, const SpareHbm& hbm, const ChipClock& clock);
  void add(Duration now, DeviceClassId id, const Entry& entry);

  // Call it before anything happens at `now`.
  void catch_up(Duration now) {
    if (now > bin_end_) report_bins_before(now);
  }

  void set_load(Duration now, ResourceId resource, double load) override;
  void close(Duration end);

 private:
  struct Device {
    std::vector<Entry> entries;
    Duration booked{};                  // Of the first entry's work.
    std::array<double, kUnits> busy{};  // Each unit's seconds in the open bin.
    const SpareHbm* hbm = nullptr;
    const ChipClock* clock = nullptr;
    double served = 0;  // To phases, before the open bin.
    SpareHbm::Look look;
  };

  void report_bins_before(Duration now);
  void report_bin(Duration end);
  void book_until(Duration time, DeviceClassId id);

  RunObserver& observer_;
  double hbm_rate_;
  IdVector<DeviceClassId, RunRecord::Device> totals_;  // The ledger needs them. The run's record has its own.
  MemoryLedger memory_;
  IdVector<DeviceClassId, Device> devices_;
  Duration bin_start_{};
  Duration bin_end_{};
};

}  // namespace podsim
