#pragma once

#include "models/pod/pod.h"
#include "models/rl/rl.pb.h"
#include "models/serving/traffic/requests.h"
#include "topology/placement/placement.h"

namespace podsim::rl {

// The requests of one step. The generations of a prompt follow each other, and have it as their prefix.
// Errors name fields of the workload, here and below.
serving::Traffic draw_samples(const RlWorkload& work);

// What the trainer pads an answer to.
int longest_allowed_answer(const RlWorkload& work, const serving::Traffic& samples);

// How many sequences the trainer runs. A packed batch is rounded up to divide over the devices and the microbatches.
std::int64_t trainer_batch(const RlWorkload& work, const serving::Traffic& samples, const TransformerWorkload& step,
                           const Placement& placement, const Pod& pod);

// How many sequences of this length the samples pack into.
std::int64_t packed_sequences(const serving::Traffic& samples, int sequence);

double tokens_of(const serving::Traffic& samples);

}  // namespace podsim::rl
