#pragma once

#include "engine/base/notices.h"
#include "models/pod/pod.h"
#include "models/rl/rl.pb.h"
#include "models/workloads/transformer/step.h"

namespace podsim::rl {

// The jobs of a step, in their order.
enum Job : std::uint8_t { kSamplerJob, kTrainerJob, kSyncJob };

// Their names, and the labels of the trainer's ops whose time is recorded.
inline constexpr const char* kSampler = "sampler";
inline constexpr const char* kTrainer = "trainer";
inline constexpr const char* kSync = "sync";
inline constexpr const char* kWaitForSamples = "wait for samples";
inline constexpr const char* kScoring = "score samples";

struct TrainerProgram {
  Program program;        // Its yield is that of the actor's step.
  double held_bytes = 0;  // What all models hold between steps, on the fullest device.
  double peak_bytes = 0;  // The high end of the range of that device's peak.
};

// All that the trainer's chips do in one step: they wait for samples, score them, and train the actor and any critic.
TrainerProgram compose_trainer(const RlWorkload& work, const TransformerStep& actor, const Pod& pod, Notices& notices);

}  // namespace podsim::rl
