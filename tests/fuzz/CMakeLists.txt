add_library(trace_fuzzer_entry OBJECT trace_fuzzer.cc)
target_link_libraries(trace_fuzzer_entry PUBLIC podsim_models)

if(PODSIM_SANITIZE MATCHES "fuzzer")
  add_executable(trace_fuzzer)
  target_link_libraries(trace_fuzzer PRIVATE trace_fuzzer_entry)
  target_link_options(trace_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
