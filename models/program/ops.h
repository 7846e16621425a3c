#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "models/program/program.pb.h"

namespace podsim {
using Ops = google::protobuf::RepeatedPtrField<Op>;
}  // namespace podsim

// Short ways for front ends to write ops. Sizes are rounded up to whole numbers.
namespace podsim::ops {

using List = std::vector<Op>;

struct Sides {
  double m;
  double k;
  double n;
  double batch = 1;
};

std::int64_t whole(double value);

Op matmul(const std::string& name, const Sides& sides, DataType type);

// The suffix of a rematerialised op's label.
inline constexpr const char* kRematerialised = ", remat";

// The share of a ring all-gather's time that its first round takes. A member receives 2 of its n - 1 shards in it.
inline double first_round_share(int members) { return 2.0 / std::max(2, members - 1); }

// A convolution by the sides of its result. Its `flops` count the taps on padding too, as published figures do.
struct ConvolutionShape {
  double batch;
  std::vector<double> sides;
  std::vector<int> window;
  double inputs;
  double outputs;
  int stride = 1;
  int groups = 1;
};
Op convolution(const ConvolutionShape& shape, DataType type);

// Makes attention causal. Where its queries are a share of the keys, they are taken to be dealt out so that every
// device has the same work.
void mask_causally(Attention& attention);

// Elementwise work.
Op vector(const std::string& name, double bytes, double vector_ops);

Op collective(const std::string& name, Collective::Kind kind, double size, const std::vector<std::string>& axes);
Op allocate(const std::string& name, double bytes, Op::Content content);
Op repeat(std::int64_t times, List body);

// Blocks until the latest ops of these names have ended.
Op wait_for(const std::vector<std::string>& names);

Op async(Op op);

}  // namespace podsim::ops
