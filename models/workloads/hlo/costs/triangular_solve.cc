// As XLA's TriangularSolveExpander has it: the blocks on the diagonal are inverted a row at a time. Each block of the
// solution is then a product with all those before it and one with its inverse, both at the highest precision.

#include <algorithm>
#include <cmath>

#include "models/workloads/hlo/costs/known_kernels.h"
#include "models/workloads/hlo/costs/matmul_shapes.h"

namespace podsim::hlo {

std::optional<Op> triangular_solve(const Computation& computation, const Instruction& solve, Notices& notices) {
  constexpr std::int64_t kLargestBlock = 128;
  if (solve.opcode != "triangular-solve" || solve.operands.size() != 2) return std::nullopt;
  const ValueShape& triangle = computation.operand_shape(solve, 0);
  const ValueShape& solution = solve.shape;
  if (triangle.dimensions.size() < 2 || triangle.count == 0 || solution.dimensions.size() < 2 || solution.count == 0)
    return std::nullopt;
  const std::int64_t side = triangle.dimensions.back();
  const std::int64_t block = std::min(side, kLargestBlock);
  const std::int64_t rows = solution.dimensions[solution.dimensions.size() - 2];
  const std::int64_t columns = solution.dimensions.back();

  Op op;
  Matmul& matmul = *op.mutable_matmul();
  matmul.set_batch(std::llround(solution.count) / rows / columns);
  matmul.set_m(rows);
  matmul.set_k((side + block) / 2);  // The mean over the blocks.
  matmul.set_n(columns);
  matmul.set_dtype(matmul_type(solution.type, notices));
  matmul.set_precision(HIGHEST);
  const bool is_on_the_left = solve.attributes["left_side"] == "true";
  matmul.set_lhs_bytes(std::llround((is_on_the_left ? triangle : solution).bytes));
  matmul.set_rhs_bytes(std::llround((is_on_the_left ? solution : triangle).bytes));
  // Each row of an inverse is the product of a row with the block.
  matmul.set_vector_ops(2 * triangle.count / static_cast<double>(side) * static_cast<double>(block * block));
  return op;
}

}  // namespace podsim::hlo
