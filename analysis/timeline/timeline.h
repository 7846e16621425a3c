#pragma once

#include <string>
#include <vector>

#include "analysis/storage/hdf5_reader.h"
#include "analysis/summary/summary.pb.h"

namespace podsim {

// Of a timeline, or of the file of a serving or fleet run.
Summary read_summary(const Hdf5Reader& file);

// The tables of a timeline's file, with every index checked. Usage stays in the file, which must outlive this.
struct Timeline {
  using Ints = std::vector<int>;
  using Longs = std::vector<std::int64_t>;
  using Reals = std::vector<double>;
  using Texts = std::vector<std::string>;

  struct Devices {
    Ints id, chip, slice, x, y, z, row;
  };
  struct Links {
    Ints src, dst, kind, axis, direction, row;
    Reals bandwidth, bytes;
  };
  struct Ops {
    Texts name, origin, kind, algorithm, source;
    Reals flops, bytes, count, mean_s, least_s, critical_s;
    Ints group_size, bound_by;
  };
  struct Buffers {
    Texts name;
    Ints row, at_peak;
    Reals bytes;
  };
  struct Traffic {
    Ints op, link_row;
    Reals bytes;
  };
  struct Spans {
    Ints row, unit, op, critical;
    Longs start_ps, end_ps;
  };

  explicit Timeline(const Hdf5Reader& source);

  // The largest table, which reports can do without.
  Spans read_spans() const;

  // Indices of devices, each of another row: the one that computes most of the critical path, then an even spread.
  Ints telling_devices(std::size_t most) const;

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
  Buffers buffers;
  Traffic traffic;

 private:
  std::string position(int device_index) const;
};

}  // namespace podsim
