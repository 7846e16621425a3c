#include <algorithm>
#include <cmath>

#include "engine/base/text.h"
#include "models/compiler/actions.h"
#include "models/workloads/hlo/costs/known_kernels.h"
#include "models/workloads/hlo/costs/matmul_shapes.h"

namespace podsim::hlo {
namespace {

// The list that follows a key in JSON, as in `"key":["1","2"]`. Empty if the key is absent.
std::string_view json_list(std::string_view text, std::string_view key) {
  const std::size_t open = text.find('[', text.find(key));
  return open == std::string_view::npos ? std::string_view() : text.substr(open, text.find(']', open) - open);
}

Op gemm(const Module& module, const Instruction& call, const ValueShape& lhs, const ValueShape& rhs,
        const ValueShape& result, Notices& notices) {
  const std::string_view config = call.attributes["backend_config"];
  const Attributes dimensions{{{"lhs_batch_dims", json_list(config, "lhs_batch_dimensions")},
                               {"lhs_contracting_dims", json_list(config, "lhs_contracting_dimensions")},
                               {"operand_precision", json_list(config, "operand_precision")}}};
  Op op = product_op(module, {.name = call.name, .opcode = "dot", .shape = result, .attributes = dimensions}, lhs, rhs,
                     notices);
  op.mutable_matmul()->set_out_bytes(compiler::whole_bytes(result.bytes));
  return op;
}

// A gradient's call has the window and the labels of the forward convolution, and as many FLOPs.
Op cudnn_convolution(const Module& module, const Instruction& call, const ValueShape& first, const ValueShape& second,
                     const ValueShape& result, Notices& notices) {
  const bool makes_input = call.target().ends_with("BackwardInput");
  const bool makes_filter = call.target().ends_with("BackwardFilter");
  const ValueShape& output = makes_input ? first : makes_filter ? second : result;
  return product_op(module,
                    {.name = call.name, .opcode = "convolution", .shape = output, .attributes = call.attributes},
                    makes_input ? result : first, makes_filter ? result : second, notices);
}

// The scores are [batch, heads, queries, keys], whatever the order of the operands' dimensions.
std::optional<Op> cudnn_attention(const Instruction& call, const ValueShape& q, const ValueShape& k, Notices& notices) {
  const std::string_view config = call.attributes["backend_config"];
  const std::size_t at = config.find("intermediate_tensor_shape");
  if (at == std::string_view::npos) return std::nullopt;
  const std::vector<std::int64_t> scores = integers_in(json_list(config.substr(at), "\"dimensions"));
  if (scores.size() != 4 || std::ranges::min(scores) < 1) return std::nullopt;
  const auto side = [&](std::size_t i) { return static_cast<double>(scores[i]); };
  const double size = q.count / side(0) / side(1) / side(2);
  if (size < 1) return std::nullopt;
  const std::int64_t kv_heads = std::llround(k.count / side(0) / side(3) / size);
  if (kv_heads < 1 || scores[1] % kv_heads != 0) return std::nullopt;
  Op op;
  Attention& attention = *op.mutable_attention();
  attention.set_batch(scores[0]);
  attention.set_heads(scores[1]);
  attention.set_queries(scores[2]);
  attention.set_keys(scores[3]);
  attention.set_kv_heads(kv_heads);
  attention.set_head_dim(std::llround(size));
  attention.set_dtype(matmul_type(q.type, notices));
  attention.set_heads_first(true);
  attention.set_megacore(true);
  attention.set_causal(nested_value(config, "mask_type").ends_with("CAUSAL") && scores[2] <= scores[3]);
  if (const auto window = to_integer(nested_value(config, "sliding_window_length")); window > 0)
    attention.set_window(*window);
  if (call.target().find("Backward") != std::string_view::npos) attention.set_pass(Attention::BACKWARD);
  return op;
}

}  // namespace

std::optional<Op> gpu_library_call(const Module& module, const Computation& computation, const Instruction& call,
                                   Notices& notices) {
  const std::string_view target = call.target();
  if (!target.starts_with("__cu") || call.operands.size() < 2) return std::nullopt;
  const ValueShape& first = computation.operand_shape(call, 0);
  const ValueShape& second = computation.operand_shape(call, 1);
  const ValueShape& result = call.shape.first();  // Beside a workspace.
  if (target.starts_with("__cublas") &&
      !json_list(call.attributes["backend_config"], "lhs_contracting_dimensions").empty())
    return gemm(module, call, first, second, result, notices);
  if (target.starts_with("__cudnn$conv") && !call.attributes["dim_labels"].empty())
    return cudnn_convolution(module, call, first, second, result, notices);
  return target.starts_with("__cudnn$fmha") ? cudnn_attention(call, first, second, notices) : std::nullopt;
}

}  // namespace podsim::hlo
