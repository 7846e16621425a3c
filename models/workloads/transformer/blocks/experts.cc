#include <algorithm>
#include <cmath>

#include "models/program/ops.h"
#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {
namespace {

// Shapes are static, so in training a device makes room for up to this many times its mean share of the tokens.
constexpr double kBufferFactor = 2;

class ExpertsBlock {
 public:
  explicit ExpertsBlock(LayerBuilder& builder)
      : builder_(builder),
        tape_(builder.tape()),
        step_(builder.step()),
        model_(step_.model),
        d_model_(model_.d_model()),
        held_(static_cast<double>(model_.experts()) / step_.expert),
        choices_(step_.tokens() * model_.experts_per_token()) {}

  Tensor run(Tensor x) {
    const auto weights = builder_.weights("router", d_model_ * model_.experts(), false, step_.activations);
    const Tensor scores = builder_.project("router", x, weights, d_model_, model_.experts(), step_.activations);
    const Tensor gates =
        autodiff::reduce(tape_, "router top-k", {scores}, choices_, {.vector_ops = 3.0 * model_.experts_per_token()});
    if (step_.choice().has_capacity_factor()) return fill_slots(x, gates);
    return step_.server.gather_for_experts() ? gather_tokens(x, gates) : sort_tokens(x, gates);
  }

 private:
  // The experts' MLP. `product` gives the op for weights [k, n].
  template <typename Product>
  Tensor run_experts(Tensor x, double share_kept, const Product& product) {
    const DataType precision = step_.choice().precision();
    return mlp_block(builder_, "expert", x, model_.expert_d_ff(),
                     [&](const std::string& name, Tensor input, double k, double n) {
                       builder_.layer().active_weights += k * n * model_.experts_per_token() * share_kept;
                       const auto weights = builder_.weights(name, held_ * k * n, true, precision);
                       const bool is_narrow = bytes_per_element(weights.type) < bytes_per_element(precision);
                       return autodiff::multiply(tape_, name, input, weights.whole,
                                                 product(k, n, precision, is_narrow ? weights.type : precision));
                     });
  }

  // With a capacity, one-hot matmuls move tokens into a fixed number of slots for each expert, and back.
  Tensor fill_slots(Tensor x, Tensor gates) {
    const double factor = step_.choice().capacity_factor();
    const double length = step_.tokens() / step_.sequences;
    const double slots = std::ceil(choices_ * factor / step_.sequences);  // For each sequence.
    const double rows = slots * step_.sequences;
    const autodiff::Group group = step_.group({"expert"});
    const Tensor mask = autodiff::derive(tape_, "dispatch mask", gates, rows * length);
    Tensor y = autodiff::multiply(tape_, "dispatch", mask, x,
                                  ops::matmul("", {slots, length, d_model_, step_.sequences}, step_.activations));
    y = autodiff::all_to_all(tape_, "dispatch", y, group, rows * d_model_, rows * d_model_);
    y = run_experts(y, std::min(1.0, factor), [&](double k, double n, DataType precision, DataType stored) {
      Op op = ops::matmul("", {rows / held_, k, n, held_}, precision);
      op.mutable_matmul()->set_rhs_dtype(stored);
      return op;
    });
    y = builder_.save(autodiff::all_to_all(tape_, "combine", y, group, rows * d_model_, rows * d_model_),
                      TransformerWorkload::MLP_OUT);
    const Tensor weighted = autodiff::reduce(tape_, "combine mask", {gates}, rows * length, {.vector_ops = 2});
    y = autodiff::multiply(tape_, "combine", weighted, y,
                           ops::matmul("", {length, slots, d_model_, step_.sequences}, step_.activations));
    return builder_.leave_block("experts", y);
  }

  // The rows of a dropless device. Every device waits for the busiest, so all are given its rows.
  double live_rows() const {
    return std::ceil(choices_ * std::clamp(step_.choice().routing_skew(), 1.0, step_.most_skew()));
  }

  Tensor sort_by_expert(Tensor gates, double choices) {
    const double rounds = std::log2(std::max(2.0, choices));
    return autodiff::kernel(tape_, "dispatch order", {gates}, choices,
                            ops::vector("", 16 * choices, choices * rounds * (rounds + 1)));
  }

  Tensor run_sorted(Tensor x) {
    const double live = live_rows();
    const double share_met = 1 - std::pow(1 - static_cast<double>(model_.experts_per_token()) / model_.experts(),
                                          step_.tokens() * step_.expert);
    return run_experts(x, 1, [&](double k, double n, DataType precision, DataType stored) {
      Op op;
      GroupedMatmul& matmul = *op.mutable_grouped_matmul();
      matmul.set_rows(ops::whole(live));
      matmul.set_groups(ops::whole(held_));
      matmul.set_active_groups(std::llround(std::max(1.0, std::min(live, held_ * share_met))));
      matmul.set_k(ops::whole(k));
      matmul.set_n(ops::whole(n));
      matmul.set_dtype(precision);
      matmul.set_rhs_dtype(stored);
      matmul.set_out_dtype(step_.activations);
      matmul.set_megacore(true);
      matmul.set_laid_out(true);
      if (step_.kernels.has_expert_blocks()) *matmul.mutable_blocks() = step_.kernels.expert_blocks();
      return op;
    });
  }

  // Every device sees all tokens and runs its own experts on them. The devices' results are then summed.
  Tensor gather_tokens(Tensor x, Tensor gates) {
    const autodiff::Group group = step_.group({"expert"});
    gates = autodiff::all_gather(tape_, "dispatch gates", gates, group);
    const Tensor order = sort_by_expert(gates, choices_ * group.size);
    Tensor y = autodiff::all_gather(tape_, "dispatch", x, group);
    y = run_sorted(autodiff::take_rows(tape_, "dispatch", y, order, live_rows(), d_model_));
    y = autodiff::take_rows(tape_, "combine", y, order, live_rows(), d_model_);
    y = autodiff::reduce(tape_, "combine sum", {y, gates}, step_.tokens() * group.size * d_model_, {.vector_ops = 3});
    return builder_.leave_block("experts", autodiff::reduce_scatter(tape_, "combine", y, group));
  }

  // Dropless: a copy of each token for each of its experts is sorted by expert, and sent to that expert's device.
  Tensor sort_tokens(Tensor x, Tensor gates) {
    const double live = live_rows();
    const double room = step_.trains() ? std::max(live, choices_ * std::min(kBufferFactor, step_.most_skew())) : live;
    const autodiff::Group group = step_.group({"expert"});
    const bool sorts_again = group.size > 1 && held_ > 1;  // Rows arrive grouped by sender, not by expert.

    const Tensor order = sort_by_expert(gates, choices_);
    // To keep a scatter out of the backward pass, training writes the copies out first, and then permutes them.
    Tensor y = step_.trains() ? autodiff::broadcast(tape_, "dispatch copies", x, choices_ * d_model_) : x;
    y = autodiff::take_rows(tape_, "dispatch", y, order, choices_, d_model_);
    y = autodiff::all_to_all(tape_, "dispatch", y, group, live * d_model_, room * d_model_);
    if (sorts_again) y = autodiff::take_rows(tape_, "dispatch regroup", y, order, room, d_model_);
    y = run_sorted(y);

    // MaxText sums over `tensor` before it combines a token's copies, and so sends each copy. Servers sum afterwards.
    const double width = step_.trains() ? d_model_ / step_.tensor : d_model_;
    if (step_.trains()) y = builder_.save(builder_.leave_block("experts", y), TransformerWorkload::MLP_OUT);
    if (sorts_again) y = autodiff::take_rows(tape_, "combine regroup", y, order, room, width);
    y = autodiff::all_to_all(tape_, "combine", y, group, live * width, choices_ * width);
    y = autodiff::take_rows(tape_, "combine", y, order, choices_, width);
    y = autodiff::reduce(tape_, "combine sum", {y, gates}, step_.tokens() * width, {.vector_ops = 3});
    return step_.trains() ? y : builder_.leave_block("experts", y);
  }

  LayerBuilder& builder_;
  autodiff::Tape& tape_;
  const TransformerStep& step_;
  const Architecture& model_;
  double d_model_;
  double held_;     // Experts on one device.
  double choices_;  // Pairs of a token and one of its experts, from one device.
};

}  // namespace

Tensor experts_block(LayerBuilder& builder, Tensor x) { return ExpertsBlock(builder).run(x); }

}  // namespace podsim
