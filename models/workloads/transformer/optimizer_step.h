#pragma once

#include <span>

#include "models/workloads/autodiff/graph_writer.h"
#include "models/workloads/transformer/layer.h"

namespace podsim {

DataType gradient_type(const TransformerWorkload& work);

// The axes whose devices hold the same trained weights, and can share their update.
autodiff::AxisSet replicas_of(const TransformerStep& step);

// What one device holds of these layers.
double weight_bytes_of(std::span<const LayerRun> runs);
double trained_bytes_of(std::span<const LayerRun> runs);
double optimizer_state_bytes(const TransformerStep& step, std::span<const LayerRun> runs);

// The end of a training step: the norm of the summed `gradients`, and the update of the layers' weights.
void write_optimizer_step(const TransformerStep& step, std::span<const LayerRun> runs,
                          std::vector<autodiff::NodeId> gradients, autodiff::GraphWriter& writer);

}  // namespace podsim
