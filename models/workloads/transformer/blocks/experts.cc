#include <algorithm>
#include <cmath>
#include <map>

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
        group_(step_.group({TransformerStep::Role::kExpert})),
        d_model_(model_.expert_d_model() > 0 ? model_.expert_d_model() : model_.d_model()),
        held_(static_cast<double>(model_.experts()) / step_.expert),
        choices_(step_.tokens() * model_.experts_per_token()) {}

  Tensor run(Tensor x) {
    const Tensor scores = builder_.project_exactly("router", x, model_.d_model(), model_.experts());
    const Tensor gates =
        autodiff::reduce(tape_, "router top-k", {scores}, choices_, {.vector_ops = 3.0 * model_.experts_per_token()});
    if (model_.expert_d_model() == 0) return route(x, gates);
    const Tensor y = route(builder_.project("expert latent", x, model_.d_model(), d_model_), gates);
    return builder_.project("expert latent output", y, d_model_, model_.d_model());
  }

 private:
  Tensor route(Tensor x, Tensor gates) {
    if (step_.expert > 1 && step_.choice().expert_axis_splits() == ModelChoice::TENSOR)
      return builder_.leave_block("experts", run_own_experts(x, gates, 1));
    if (step_.choice().has_capacity_factor()) return fill_slots(x, gates);
    return step_.server.gather_for_experts() ? gather_tokens(x, gates) : sort_tokens(x, gates);
  }

  // The experts' MLP. `product` gives the op for weights [k, n]. Each chunk of tokens meets the same weights.
  template <typename Product>
  Tensor run_experts(Tensor x, double share_kept, const Product& product) {
    const DataType precision = step_.choice().precision();
    const double tensor = step_.group({TransformerStep::Role::kTensor}, true).size;
    const auto project = [&](const std::string& name, Tensor input, double k, double n) {
      if (!weights_.contains(name)) {
        weights_.emplace(name, builder_.weights(name, held_ * k * n, true, precision));
        builder_.layer().active_weights += k * n * model_.experts_per_token() * share_kept;
        if (!step_.work.has_lora_rank()) builder_.layer().matrices.push_back({k, n, held_, true});
      }
      const LayerBuilder::Weights& weights = weights_.at(name);
      const bool is_narrow = bytes_per_element(weights.type) < bytes_per_element(precision);
      return autodiff::multiply(tape_, name, input, weights.whole,
                                product(k, n, precision, is_narrow ? weights.type : precision));
    };
    return mlp_block(builder_, "expert", x, d_model_, std::ceil(model_.expert_d_ff() / tensor), project);
  }

  // With a capacity, one-hot matmuls move tokens into a fixed number of slots for each expert, and back.
  Tensor fill_slots(Tensor x, Tensor gates) {
    const double factor = step_.choice().capacity_factor();
    const double length = step_.tokens() / step_.sequences;
    const double slots = std::ceil(choices_ * factor / step_.sequences);  // For each sequence.
    const double rows = slots * step_.sequences;
    const Tensor mask = autodiff::derive(tape_, "dispatch mask", gates, rows * length);
    Tensor y = autodiff::multiply(tape_, "dispatch", mask, x,
                                  ops::matmul("", {slots, length, d_model_, step_.sequences}, step_.activations));
    y = autodiff::all_to_all(tape_, "dispatch", y, group_, rows * d_model_, rows * d_model_);
    y = run_experts(y, std::min(1.0, factor), [&](double k, double n, DataType precision, DataType stored) {
      Op op = ops::matmul("", {rows / held_, k, n, held_}, precision);
      op.mutable_matmul()->set_rhs_dtype(stored);
      return op;
    });
    y = builder_.save(autodiff::all_to_all(tape_, "combine", y, group_, rows * d_model_, rows * d_model_),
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

  // `tokens` are those of all devices that these `live` rows come from.
  Tensor run_sorted(Tensor x, double live, double tokens) {
    const double share_met =
        1 - std::pow(1 - static_cast<double>(model_.experts_per_token()) / model_.experts(), tokens);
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

  // A device that has the tokens of `senders` devices runs its own experts on them, and returns its term of their sum.
  Tensor run_own_experts(Tensor x, Tensor gates, int senders) {
    const double live = std::ceil(live_rows() * senders / step_.expert);
    const Tensor order = sort_by_expert(gates, choices_ * senders);
    Tensor y =
        run_sorted(autodiff::take_rows(tape_, "dispatch", x, order, live, d_model_), live, step_.tokens() * senders);
    y = autodiff::take_rows(tape_, "combine", y, order, live, d_model_);
    return autodiff::reduce(tape_, "combine sum", {y, gates}, step_.tokens() * senders * d_model_, {.vector_ops = 3});
  }

  Tensor gather_tokens(Tensor x, Tensor gates) {
    gates = autodiff::all_gather(tape_, "dispatch gates", gates, group_);
    const Tensor y = run_own_experts(autodiff::all_gather(tape_, "dispatch", x, group_), gates, group_.size);
    return builder_.leave_block("experts", autodiff::reduce_scatter(tape_, "combine", y, group_));
  }

  // Dropless: a copy of each token for each of its experts is sorted by expert, and sent to that expert's device.
  Tensor sort_tokens(Tensor x, Tensor gates) {
    const Tensor order = sort_by_expert(gates, choices_);
    // To keep a scatter out of the backward pass, training writes the copies out first, and then permutes them.
    Tensor y = step_.trains() ? autodiff::broadcast(tape_, "dispatch copies", x, choices_ * d_model_) : x;
    y = autodiff::take_rows(tape_, "dispatch", y, order, choices_, d_model_);

    const int chunks = step_.exchanges_tokens() ? std::max(1, step_.choice().expert_chunks()) : 1;
    std::vector<Tensor> parts = autodiff::cut(tape_, "dispatch chunk", y, std::vector(chunks, tape_.count(y) / chunks));
    for (Tensor& part : parts) part = visit_experts(part, order, 1.0 / chunks);

    y = autodiff::concatenate(tape_, "combine chunks", parts);
    y = autodiff::take_rows(tape_, "combine", y, order, choices_, returned_width());
    y = autodiff::reduce(tape_, "combine sum", {y, gates}, step_.tokens() * returned_width(), {.vector_ops = 3});
    return step_.trains() ? y : builder_.leave_block("experts", y);
  }

  // MaxText sums over `tensor` before it combines a token's copies, and so sends each copy. Servers sum afterwards.
  double returned_width() const { return step_.trains() ? d_model_ / step_.tensor : d_model_; }

  // Takes this share of the sorted copies to their experts and back.
  Tensor visit_experts(Tensor y, Tensor order, double share) {
    const double live = std::ceil(live_rows() * share);
    const double room =
        step_.trains() ? std::max(live, share * choices_ * std::min(kBufferFactor, step_.most_skew())) : live;
    const bool sorts_again = group_.size > 1 && held_ > 1;  // Rows arrive grouped by sender, not by expert.
    y = autodiff::all_to_all(tape_, "dispatch", y, group_, live * d_model_, room * d_model_);
    if (sorts_again) y = autodiff::take_rows(tape_, "dispatch regroup", y, order, room, d_model_);
    y = run_sorted(y, live, share * step_.tokens() * step_.expert);
    if (step_.trains()) y = builder_.save(builder_.leave_block("experts", y), TransformerWorkload::MLP_OUT);
    if (sorts_again) y = autodiff::take_rows(tape_, "combine regroup", y, order, room, returned_width());
    return autodiff::all_to_all(tape_, "combine", y, group_, live * returned_width(),
                                share * choices_ * returned_width());
  }

  LayerBuilder& builder_;
  autodiff::Tape& tape_;
  const TransformerStep& step_;
  const Architecture& model_;
  autodiff::Group group_;
  double d_model_;  // The width that experts work at.
  double held_;     // Experts on one device.
  double choices_;  // Pairs of a token and one of its experts, from one device.
  std::map<std::string, LayerBuilder::Weights> weights_;
};

}  // namespace

Tensor experts_block(LayerBuilder& builder, Tensor x) { return ExpertsBlock(builder).run(x); }

}  // namespace podsim
