#pragma once

#include <string>
#include <vector>

#include "models/program/program.pb.h"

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

// The same, moving these bytes in place of whole arrays of its type.
Op matmul(const std::string& name, const Sides& sides, DataType type, double lhs_bytes, double rhs_bytes,
          double out_bytes);

// The gradients of a matmul's left and right operands.
Op lhs_gradient(const Op& forward);
Op rhs_gradient(const Op& forward);

// A share of a matmul's rows.
Op rows_of(const Op& forward, double share);

// Elementwise work.
Op vector(const std::string& name, double bytes, double vector_ops);

Op collective(const std::string& name, Collective::Kind kind, double size, const std::vector<std::string>& axes);
Op allocate(const std::string& name, double bytes, Op::Content content);
Op free(const std::string& name);
Op repeat(std::int64_t times, List body);

// Blocks until the latest ops of these names have ended.
Op wait_for(const std::vector<std::string>& names);

Op async(Op op);

void append(List& list, List more);
void append(Program& program, List list);

}  // namespace podsim::ops
