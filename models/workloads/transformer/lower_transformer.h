#pragma once

#include "engine/base/notices.h"
#include "models/pod/pod.h"
#include "models/workloads/transformer/step.h"

namespace podsim {

Program lower_transformer(const TransformerStep& step, const Pod& pod, Notices& notices);

// What each device of the fullest pipeline stage holds. Each figure is the most of any stage.
double most_weight_bytes(const TransformerStep& step);
double most_cache_bytes_per_sequence(const TransformerStep& step);
double most_working_bytes(const TransformerStep& step, const Pod& pod);  // All but weights and the cache.

// Of the whole model, on one device.
double all_weight_bytes(const Architecture& model, const ModelChoice& choice);
double all_trained_bytes(const TransformerStep& step);

// With the vision tower, if the choice has images.
double count_parameters(const Architecture& model, const ModelChoice& choice);

}  // namespace podsim
