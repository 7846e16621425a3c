#pragma once

#include "models/rl/rl.pb.h"
#include "models/serving/traffic/requests.h"

namespace podsim::rl {

// The requests of one step. The generations of a prompt follow each other, and have it as their prefix.
// Errors name fields of the workload, here and below.
serving::Traffic draw_samples(const RlWorkload& work);

// What the trainer pads an answer to.
int longest_allowed_answer(const RlWorkload& work, const serving::Traffic& samples);

// The trainer's sequences of this length. Packed ones are filled up to a multiple of `ways`.
std::int64_t trainer_batch(const RlWorkload& work, const serving::Traffic& samples, int sequence, std::int64_t ways);

double tokens_of(const serving::Traffic& samples);

}  // namespace podsim::rl
