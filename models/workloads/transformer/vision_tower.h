#pragma once

#include <vector>

#include "models/workloads/transformer/layer.h"

namespace podsim {

int tokens_of_image(const Architecture::Vision& vision);

// What stands before a step's layers: the vision tower if the step has images, and then the embedding.
std::vector<LayerRun> describe_inputs(const TransformerStep& step);

// Of the tower and its projector.
double count_vision_parameters(const Architecture& model);

// The model FLOPs of one sequence's images.
double vision_flops(const TransformerStep& step);

}  // namespace podsim
