#pragma once

#include "analysis/summary/summary.pb.h"
#include "engine/base/notices.h"
#include "models/pod/result/run_record.h"
#include "models/pod/result/run_subject.h"

// What a run holds, and whether it fits.
namespace podsim {

inline constexpr std::string_view kMarginal = "marginal";  // A value of Summary.fit.

// Of the fullest device and host. `pod` is that of the whole run, or of one job.
void describe_memory(const RunSubject& run, const Pod& pod, const RunRecord& record, Summary& summary,
                     Notices& notices);

// Changes a finished summary's verdict, for a server among its jobs that would not start.
void add_failed_start(const std::string& job, const std::string& why, Summary& summary);

// For a server, whose memory is known exactly: each device has `held` in HBM and `on_host` in its host's memory.
// `why_no_start` is empty if the server starts.
void describe_server_memory(const Pod& pod, const MemoryByContent& held, std::int64_t on_host,
                            const std::string& why_no_start, Summary& summary, Notices& notices);

}  // namespace podsim
