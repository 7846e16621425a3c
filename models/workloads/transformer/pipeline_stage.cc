#include "models/workloads/transformer/pipeline_stage.h"

#include <algorithm>
#include <numeric>

#include "models/program/ops.h"

namespace podsim {
namespace {

using autodiff::Tape;

constexpr double kOptimizerOps = 20;  // For each parameter.

// Both schedules run some forward passes ahead, then alternate, then catch up. GPipe runs all of them ahead.
int microbatches_ahead(const TransformerStep& step, int index) {
  const bool is_gpipe = step.work.schedule() == TransformerWorkload::GPIPE && step.stage > 1;
  return is_gpipe ? step.work.microbatches() : std::min(step.work.microbatches(), step.stage - index);
}

}  // namespace

PipelineStage::PipelineStage(const TransformerStep& step, int index, bool tiles_loss)
    : step_(step), index_(index), tiles_loss_(tiles_loss), in_flight_(microbatches_ahead(step, index)) {
  std::vector<LayerKind> layers = layers_of(step.model);
  if (step.decodes()) std::erase_if(layers, [](const LayerKind& kind) { return kind.in_encoder; });
  // If the layers do not divide evenly, the first stages get one more each, since the last has the head.
  const auto count = std::ssize(layers);
  const auto begin_of = [&](int stage) {
    return layers.begin() + count / step.stage * stage + std::min<std::int64_t>(stage, count % step.stage);
  };
  if (index == 0) runs_.push_back({describe_embedding(step), 1});
  for (const auto& [kind, times] : count_kinds({begin_of(index), begin_of(index + 1)}))
    runs_.push_back({describe_layer(step, kind), times});
  if (is_last()) runs_.push_back({describe_head(step, step.model.tied_embedding() && index == 0, tiles_loss), 1});

  const autodiff::Scan::Training training{in_flight_, step.work.microbatches() > 1, step.gradient_type()};
  for (const Run& run : runs_) scans_.emplace_back(writer_, run.layer.tape, run.count, training);
  if (step.trains() && !step.offloads(TransformerWorkload::OPTIMIZER))
    hold("optimizer state", optimizer_state_bytes(), Op::OPTIMIZER);
  if (step.has_cache())
    hold("kv cache", cache_bytes_per_sequence() * step.sequences * step.work.microbatches(), Op::CACHE);
}

void PipelineStage::hold(const std::string& name, double bytes, Op::Content content) {
  ops::whole(bytes);  // Refuses what is past the limit.
  writer_.add({.kind = compiler::Kind::kArgument,
               .bytes = bytes,
               .holds = content,
               .description = autodiff::described_as(name)});
}

double PipelineStage::sum_over_parameters(const std::function<double(const Tape::Entry&)>& measure) const {
  double sum = 0;
  for (const auto& [layer, count] : runs_) {
    for (autodiff::Tensor tensor; tensor < layer.tape.forward_end(); ++tensor) {
      const Tape::Entry& entry = layer.tape[tensor];
      if (entry.node.kind == compiler::Kind::kArgument) sum += count * entry.node.footprint * measure(entry);
    }
  }
  return sum;
}

double PipelineStage::weight_bytes() const {
  return sum_over_parameters([](const Tape::Entry& entry) { return entry.node.bytes; });
}

double PipelineStage::optimizer_state_bytes() const {
  return sum_over_parameters(
      [&](const Tape::Entry& entry) { return entry.is_trained ? entry.node.count * step_.state_width() : 0; });
}

double PipelineStage::cache_bytes_per_sequence() const {
  return std::accumulate(runs_.begin(), runs_.end(), 0.0,
                         [](double sum, const Run& run) { return sum + run.count * run.layer.cache_bytes; });
}

double PipelineStage::least_bytes() const {
  double held = 0;
  for (const compiler::Node& node : writer_.graph().nodes) held += node.buffer_bytes();
  return held;
}

// Activations come from the stage before, and gradients from the one after.
std::optional<autodiff::NodeId> PipelineStage::receive(bool is_backward) {
  if (is_backward ? is_last() : index_ == 0) return std::nullopt;
  const double bytes = step_.stream_count() * step_.width();
  Op op;
  op.set_name(is_backward ? "receive gradients" : "receive activations");
  op.mutable_recv()->set_size(ops::whole(bytes));
  is_backward ? op.mutable_recv()->set_from_next("stage") : op.mutable_recv()->set_from_previous("stage");
  return writer_.add_op(std::move(op), {}, bytes);
}

void PipelineStage::send(std::optional<NodeId> stream, bool is_backward) {
  if (!stream || (is_backward ? index_ == 0 : is_last())) return;
  Op op;
  op.set_name(is_backward ? "send gradients" : "send activations");
  op.mutable_send()->set_size(ops::whole(step_.stream_count() * step_.width()));
  is_backward ? op.mutable_send()->set_to_previous("stage") : op.mutable_send()->set_to_next("stage");
  writer_.add_op(ops::async(std::move(op)), {*stream});
}

void PipelineStage::forward() {
  std::optional<NodeId> stream = receive(false);
  for (autodiff::Scan& scan : scans_) {
    if (step_.trains() && is_last() && &scan == &scans_.back() && !tiles_loss_) return scan.defer_forward(stream);
    stream = scan.forward(stream);
  }
  send(stream, false);
}

// Gradients are scattered to their shards in each microbatch, and summed over replicas in the last.
void PipelineStage::backward(bool is_last_microbatch) {
  const TransformerStep::Axes axes = is_last_microbatch ? step_.replica_axes() : TransformerStep::Axes();
  std::optional<NodeId> stream = receive(true);
  std::for_each(scans_.rbegin(), scans_.rend(), [&](auto& scan) { stream = scan.backward(stream, step_.group(axes)); });
  send(stream, true);
}

void PipelineStage::repeat(int times, bool runs_forward, bool runs_backward) {
  std::vector<NodeId*> state;
  for (autodiff::Scan& scan : scans_) {
    if (runs_forward) std::ranges::copy(scan.saved_stacks(), std::back_inserter(state));
    if (runs_backward) std::ranges::copy(scan.gradient_stacks(), std::back_inserter(state));
  }
  writer_.loop("microbatches", times, state, [&] {
    if (runs_forward) forward();
    if (runs_backward) backward(false);
  });
}

void PipelineStage::update() {
  std::vector<NodeId> gradients;
  double gradient_bytes = 0;
  for (autodiff::Scan& scan : scans_) {
    for (const NodeId* stack : scan.gradient_stacks()) {
      gradients.push_back(*stack);
      gradient_bytes += writer_[*stack].buffer_bytes();
    }
  }
  const double count = gradient_bytes / bytes_per_element(step_.gradient_type());
  Op norm = ops::vector("gradient norm", gradient_bytes, 2 * count);
  norm.set_fence(true);  // It waits for the sums over replicas.
  NodeId last = writer_.add_op(std::move(norm), gradients);
  if (step_.stage > 1 && step_.model.tied_embedding() && !step_.work.has_lora_rank()) {
    const double table = static_cast<double>(step_.model.vocab()) * step_.model.d_model() / step_.tensor;
    const double bytes = table / step_.devices_along(step_.shard_axes(false)) * step_.width();
    last = writer_.add_op(ops::collective("tied embedding sum", Collective::ALL_REDUCE, bytes, {"stage"}), {last});
  }
  if (const auto axes = step_.real_axes({"stage", "fsdp", "context", "expert", "tensor"}); !axes.empty())
    last = writer_.add_op(ops::collective("gradient norm sum", Collective::ALL_REDUCE, 4, axes), {last});

  // Offloaded state streams in and out again as the update goes.
  const double state = optimizer_state_bytes();
  for (const bool is_in : {true, false}) {
    if (!step_.offloads(TransformerWorkload::OPTIMIZER)) break;
    Op copy;
    copy.set_name(is_in ? "optimizer state in" : "optimizer state out");
    is_in ? copy.set_from_host(ops::whole(state)) : copy.set_to_host(ops::whole(state));
    writer_.add_op(ops::async(std::move(copy)), {last});
  }
  const double written =
      state + sum_over_parameters([](const Tape::Entry& entry) { return entry.is_trained ? entry.node.bytes : 0; });
  Op optimizer = ops::vector("optimizer", gradient_bytes + 2 * written, kOptimizerOps * count);
  optimizer.mutable_compute()->set_written_bytes(ops::whole(written));
  gradients.push_back(last);
  writer_.add_op(std::move(optimizer), gradients);
}

const compiler::Graph& PipelineStage::write_step() {
  const int microbatches = step_.work.microbatches();
  if (!step_.trains()) {
    repeat(microbatches, true, false);
    return writer_.graph();
  }
  // The last backward pass stands alone if it differs from the others. A lone microbatch needs no loop, and so can free
  // its saved activations as it goes.
  const int alone = !step_.replica_axes().empty() || microbatches == 1 ? 1 : 0;
  const bool ends_with_pair = in_flight_ == 1;
  repeat(in_flight_ - 1, true, false);
  repeat(microbatches - (in_flight_ - 1) - (ends_with_pair ? alone : 0), true, true);
  if (!ends_with_pair) repeat(in_flight_ - 1 - alone, false, true);
  if (alone > 0 && ends_with_pair) forward();
  if (alone > 0) backward(true);
  update();
  return writer_.graph();
}

const compiler::Graph& PipelineStage::write_microbatch() {
  forward();
  if (step_.trains()) backward(false);
  return writer_.graph();
}

}  // namespace podsim
