#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/storage/hdf5_reader.h"
#include "analysis/summary/summary.pb.h"

namespace podsim {

// Of a timeline, or of the file of a serving or fleet run.
Summary read_summary(const Hdf5Reader& file);

struct FaultInterval {
  std::string name;
  double factor;
  double start_s;
  double end_s;
};
std::vector<FaultInterval> read_faults(const Hdf5Reader& file);  // Of a timeline or a serving run.

// The tables of a timeline's file, with every index checked. Usage stays in the file, which must outlive this.
struct Timeline {
  using Ints = std::vector<int>;
  using Longs = std::vector<std::int64_t>;
  using Reals = std::vector<double>;
  using Texts = std::vector<std::string>;

  struct Devices {
    Ints id, chip, slice, x, y, z, row, stage;
    Texts job;  // Each is empty unless the devices have different jobs.
  };
  struct Links {
    Ints src, dst, kind, axis, direction, row;
    Reals bandwidth, bytes;
    Ints src_switch, dst_switch, slice;  // Empty if the file names no switches.
  };
  struct Ops {
    Texts name, origin, kind, algorithm, source;
    Reals flops, bytes, count, mean_s, least_s, critical_s;
    Ints group_size, bound_by;
    Reals slowest_s;
    Texts job;  // Each is empty unless the run has several jobs.
  };
  struct Buffers {
    Texts name;
    Ints row, at_peak;
    Reals bytes, start_ps;
  };
  struct Traffic {
    Ints op, link_row;
    Reals bytes;
  };
  struct Spans {
    Ints row, unit, op, critical;
    Longs start_ps, end_ps;
  };

  struct MemoryPeak {
    int device = 0;  // Its index.
    double bytes = 0;
    double time_s = 0;
  };

  explicit Timeline(const Hdf5Reader& source);

  // The largest table, which reports can do without.
  Spans read_spans() const;

  // Indices of devices, each of another row: the one that computes most of the critical path, then an even spread.
  Ints telling_devices(std::size_t most) const;

  double recorded_until() const;                      // The end of the run, or of its window.
  std::optional<MemoryPeak> memory_peak() const;      // Of the fullest device that is recorded.
  std::optional<int> device_of_chip(int chip) const;  // The index of its first.

  std::string bound_of(std::size_t op) const;
  bool is_recomputed(std::size_t op) const;  // It makes again what an earlier op made, to save memory.
  std::string device_name(int index) const;  // "device 5 at (1, 1, 0)"
  std::string link_name(int index) const;    // "+x from (1, 1, 0)"

  const Hdf5Reader& file;
  Summary summary;
  Reals time;
  double bin_s;
  int critical_device;  // Its id.
  bool is_pipeline;
  Ints devices_in_row, links_in_row;
  Ops ops;
  Devices devices;
  Links links;
  Texts switches;
  Buffers buffers;
  Traffic traffic;

 private:
  std::string position(int device_index) const;
  std::string owner(std::optional<int> device_index) const;  // " of llama", or nothing.

  std::unordered_map<int, int> device_of_chip_;
  std::unordered_map<int, std::string> dcn_names_;  // By link row.
};

}  // namespace podsim
