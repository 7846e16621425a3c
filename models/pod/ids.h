#pragma once

#include "engine/base/ids.h"

// docs/architecture.md defines these words.
namespace podsim {

using OpId = Id<struct OpTag>;      // An op's place in the program's text.
using NameId = Id<struct NameTag>;  // A name that some op waits for or frees.
using DeviceSetId = Id<struct DeviceSetTag>;
using CommunicatorId = Id<struct CommunicatorTag>;
using ParticipantMapId = Id<struct ParticipantMapTag>;
using TrafficPlanId = Id<struct TrafficPlanTag>;

// After folding.
using DeviceClassId = Id<struct DeviceClassTag>;
using LinkClassId = Id<struct LinkClassTag>;
using CommunicatorClassId = Id<struct CommunicatorClassTag>;
using FoldedPhaseId = Id<struct FoldedPhaseTag>;

}  // namespace podsim
