#include "models/workloads/transformer/pipeline_stage.h"

#include <algorithm>

#include "models/program/ops.h"
#include "models/workloads/transformer/optimizer_step.h"

namespace podsim {

double StageLayers::cache_bytes_per_sequence() const {
  double bytes = 0;
  for (const LayerRun& run : runs) bytes += run.count * run.layer.cache_bytes;
  return bytes;
}

StageLayers layers_of_stage(const TransformerStep& step, int index, bool tiles_loss) {
  std::vector<LayerKind> layers = layers_of(step.model);
  if (step.decodes()) std::erase_if(layers, [](const LayerKind& kind) { return kind.in_encoder; });
  // If the layers do not divide evenly, the first parts get one more each, since the last has the head.
  const auto count = std::ssize(layers);
  const int parts = step.stage * step.virtual_stages();
  const auto begin_of = [&](int part) {
    return layers.begin() + count / parts * part + std::min<std::int64_t>(part, count % parts);
  };
  StageLayers own;
  for (int part = index; part < parts; part += step.stage) {
    if (part == 0) own.runs.push_back({describe_embedding(step), 1});
    for (const auto& [kind, times] : count_kinds({begin_of(part), begin_of(part + 1)}))
      own.runs.push_back({describe_layer(step, kind), times});
    if (part + 1 == parts) {
      if (step.trains() && step.model.mtp_layers() > 0)
        own.runs.push_back({describe_layer(step, multi_token_layer(step.model)), step.model.mtp_layers()});
      own.runs.push_back({describe_head(step, step.model.tied_embedding() && index == 0, tiles_loss), 1});
      own.defers_head = step.trains() && !tiles_loss;
    }
    own.chunk_of_run.resize(own.runs.size(), part / step.stage);
  }
  return own;
}

PipelineStage::PipelineStage(const TransformerStep& step, int index, StageLayers layers)
    : step_(step), index_(index), layers_(std::move(layers)), schedule_(step, index) {
  for (const auto& [layer, count] : layers_.runs) {
    // Putting off the head's gradient would hold the logits of several microbatches.
    scans_.emplace_back(writer_, layer.tape, count,
                        autodiff::Scan::Training{schedule_.in_flight(), step.work.microbatches() > 1,
                                                 step.gradient_type(), layer.is_vocabulary ? 0 : schedule_.lag()});
  }
  if (step.trains() && !step.offloads(TransformerWorkload::OPTIMIZER))
    hold("optimizer state", optimizer_state_bytes(step, layers_.runs), Op::OPTIMIZER);
  if (step.has_cache())
    hold("kv cache", layers_.cache_bytes_per_sequence() * step.sequences * step.work.microbatches(), Op::CACHE);
}

void PipelineStage::hold(const std::string& name, double bytes, Op::Content content) {
  ops::whole(bytes);  // Refuses what is past the limit.
  writer_.add({.kind = compiler::Kind::kArgument,
               .bytes = bytes,
               .holds = content,
               .description = autodiff::described_as(name)});
}

double PipelineStage::least_bytes() const {
  double held = 0;
  for (const compiler::Node& node : writer_.graph().nodes) held += node.buffer_bytes();
  return held;
}

// The last stage hands each chunk but its last on to the first stage.
bool PipelineStage::has_neighbour(int chunk, bool is_later) const {
  return is_later ? index_ + 1 < step_.stage || chunk + 1 < step_.virtual_stages() : index_ > 0 || chunk > 0;
}

// Activations come from the stage before, and gradients from the one after. Those may be the same, so tags tell the
// two apart.
std::optional<autodiff::NodeId> PipelineStage::receive(int chunk, bool is_backward) {
  if (!has_neighbour(chunk, is_backward)) return std::nullopt;
  const double bytes = step_.stream_count() * step_.width();
  Op op;
  op.set_name(is_backward ? "receive gradients" : "receive activations");
  op.mutable_recv()->set_size(ops::whole(bytes));
  op.mutable_recv()->set_tag(is_backward ? 1 : 0);
  is_backward ? op.mutable_recv()->set_from_next("stage") : op.mutable_recv()->set_from_previous("stage");
  return writer_.add_op(std::move(op), {}, bytes);
}

void PipelineStage::send(int chunk, std::optional<NodeId> stream, bool is_backward) {
  if (!stream || !has_neighbour(chunk, !is_backward)) return;
  Op op;
  op.set_name(is_backward ? "send gradients" : "send activations");
  op.mutable_send()->set_size(ops::whole(step_.stream_count() * step_.width()));
  op.mutable_send()->set_tag(is_backward ? 1 : 0);
  is_backward ? op.mutable_send()->set_to_previous("stage") : op.mutable_send()->set_to_next("stage");
  writer_.add_op(ops::async(std::move(op)), {*stream});
}

std::vector<autodiff::Scan*> PipelineStage::scans_of(int chunk) {
  std::vector<autodiff::Scan*> scans;
  for (std::size_t run = 0; run < scans_.size(); ++run) {
    if (layers_.chunk_of_run[run] == chunk) scans.push_back(&scans_[run]);
  }
  return scans;
}

// Gradients are scattered to their shards in each microbatch, and summed over replicas in the last.
void PipelineStage::write_pass(const MicrobatchPass& pass) {
  using Kind = MicrobatchPass::Kind;
  std::vector<autodiff::Scan*> scans = scans_of(pass.chunk);
  const bool is_backward = pass.kind != Kind::kForward;
  if (is_backward) std::ranges::reverse(scans);
  const autodiff::Scan::Sum sum{pass.is_last ? step_.replicas() : autodiff::Group(), step_.work.shard_optimizer()};
  if (pass.kind == Kind::kWeightGradients) {
    for (autodiff::Scan* scan : scans) scan->finish_backward(sum);
    return;
  }
  std::optional<NodeId> stream = receive(pass.chunk, is_backward);
  for (autodiff::Scan* scan : scans) {
    if (!is_backward && layers_.defers_head && scan == &scans_.back()) return scan->defer_forward(stream);
    stream = is_backward ? scan->backward(stream, sum) : scan->forward(stream);
  }
  send(pass.chunk, stream, is_backward);
}

void PipelineStage::add_variables(const PassLoop& loop, std::vector<NodeId*>& variables) {
  const auto add = [&](const std::vector<NodeId*>& stacks) {
    for (NodeId* stack : stacks) {
      if (std::ranges::count(variables, stack) == 0) variables.push_back(stack);
    }
  };
  for (const PassLoop& inner : loop.loops) add_variables(inner, variables);
  for (const MicrobatchPass& pass : loop.passes) {
    for (autodiff::Scan* scan : scans_of(pass.chunk)) {
      add(pass.kind == MicrobatchPass::Kind::kForward ? scan->saved_stacks() : scan->gradient_stacks());
      if (pass.kind == MicrobatchPass::Kind::kBackward) add(scan->postponed_stacks());
    }
  }
}

void PipelineStage::write_loop(const PassLoop& loop) {
  const auto body = [&] {
    for (const PassLoop& inner : loop.loops) write_loop(inner);
    for (const MicrobatchPass& pass : loop.passes) write_pass(pass);
  };
  // A lone microbatch needs no loop, and so can free its saved activations as it goes.
  if (step_.trains() && step_.work.microbatches() == 1) return body();
  std::vector<NodeId*> variables;
  add_variables(loop, variables);
  writer_.loop("microbatches", loop.times, variables, body);
}

const compiler::Graph& PipelineStage::write_step() {
  for (const PassLoop& loop : schedule_.loops()) write_loop(loop);
  if (!step_.trains()) return writer_.graph();
  std::vector<NodeId> gradients;
  for (autodiff::Scan& scan : scans_) {
    for (const NodeId* stack : scan.gradient_stacks()) gradients.push_back(*stack);
  }
  write_optimizer_step(step_, layers_.runs, std::move(gradients), writer_);
  return writer_.graph();
}

const compiler::Graph& PipelineStage::write_microbatch() {
  using Kind = MicrobatchPass::Kind;
  for (const Kind kind : {Kind::kForward, Kind::kBackward, Kind::kWeightGradients}) {
    for (int chunk = 0; chunk < step_.virtual_stages() && (kind == Kind::kForward || step_.trains()); ++chunk)
      write_pass({kind, chunk});
  }
  return writer_.graph();
}

}  // namespace podsim
