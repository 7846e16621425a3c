# Each links no more than it needs, since an instrumented library is slow to build.
function(podsim_fuzzer fuzzer library)
  add_library(${fuzzer}_entry OBJECT ${fuzzer}.cc)
  target_link_libraries(${fuzzer}_entry PUBLIC ${library})
  if(PODSIM_SANITIZE MATCHES "fuzzer")
    add_executable(${fuzzer})
    target_link_libraries(${fuzzer} PRIVATE ${fuzzer}_entry)
    target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  endif()
endfunction()

podsim_fuzzer(trace_fuzzer podsim_models)
podsim_fuzzer(profile_fuzzer podsim_analysis)
podsim_fuzzer(input_fuzzer podsim_scenarios)
