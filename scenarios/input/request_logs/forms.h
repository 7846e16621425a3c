#pragma once

#include "scenarios/input/request_logs/log_builder.h"

namespace podsim::request_logs {

class LoggedObject;

void read_table_log(std::string_view text, const std::string& file, LogBuilder& builder);
void read_json_log(std::string_view text, LogBuilder& builder);

// The results that vLLM's or SGLang's benchmark saves.
bool is_benchmark(const LoggedObject& object);
void read_benchmark(const LoggedObject& results, LogBuilder& builder);

}  // namespace podsim::request_logs
