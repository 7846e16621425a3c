# ctest reads this once it has the names of the C++ tests. CI does not repeat these under the sanitizers, since they
# simulate thousands of requests on the same code as the others.
foreach(name IN LISTS podsim_tests_TESTS)
  if(name MATCHES "HighestRate|QueuesAsMD1|AStallMisses")
    set_tests_properties(${name} PROPERTIES LABELS slow)
  endif()
endforeach()
