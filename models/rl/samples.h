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

// The trainer's sequences, of the step's length. Packed ones are filled up until each device has some in each
// microbatch.
std::int64_t trainer_batch(const RlWorkload& work, const serving::Traffic& samples, const TransformerWorkload& step,
                           const Placement& placement, const Pod& pod);

// The sequences of this length that hold all samples.
std::int64_t packed_sequences(const serving::Traffic& samples, int sequence);

double tokens_of(const serving::Traffic& samples);

}  // namespace podsim::rl
