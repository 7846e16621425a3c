#pragma once

#include <string_view>

// The codes of what a module leaves open. A profile of the module settles most of these itself.
namespace podsim::hlo {

inline constexpr std::string_view kAssumedTripCount = "assumed_trip_count";
inline constexpr std::string_view kAssumedBranch = "assumed_branch";
inline constexpr std::string_view kAssumedLiveRows = "assumed_live_rows";
inline constexpr std::string_view kAssumedLengths = "assumed_lengths";
inline constexpr std::string_view kAssumedMask = "assumed_mask";
inline constexpr std::string_view kCostedByEstimate = "costed_by_estimate";
inline constexpr std::string_view kCostedByBytes = "costed_by_bytes";

}  // namespace podsim::hlo
