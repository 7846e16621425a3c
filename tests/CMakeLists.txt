find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS support/*.cc *_test.cc)
list(REMOVE_DUPLICATES sources)
add_executable(podsim_tests ${sources})
target_link_libraries(podsim_tests PRIVATE podsim_scenarios GTest::gmock_main)
target_compile_options(podsim_tests PRIVATE -O0)  # They build in half the time, and the product does the work.
# The linker keeps the tests' copies of inline functions, so unoptimised ones of the engine would slow every run.
file(GLOB_RECURSE engine_tests engine/sim/*_test.cc)
set_source_files_properties(${engine_tests} PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
if(PODSIM_UNITY)
  get_target_property(headers podsim_headers PRECOMPILE_HEADERS)
  target_precompile_headers(podsim_tests PRIVATE ${headers} <random> <gmock/gmock.h> <gtest/gtest.h>)
endif()
gtest_discover_tests(podsim_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_SOURCE_DIR}/label_slow.cmake)

add_subdirectory(fuzz)

# The validation's scripts look for it beside podsim.
add_executable(robust_fit validation/robust_fit_main.cc)
target_link_libraries(robust_fit PRIVATE podsim_scenarios nlohmann_json::nlohmann_json)
set_target_properties(robust_fit PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# These use the binary and its files from outside, with the tools that users have. Each is named by its path.
find_program(PODSIM_PYTHON python3 HINTS /usr/bin REQUIRED)
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
list(FILTER scripts EXCLUDE REGEX "^python/")  # These need the package installed; see `./dev test-python`.
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "\\.py$" "" name ${script})
  add_test(NAME ${name}
    COMMAND ${PODSIM_PYTHON} -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT PODSIM=$<TARGET_FILE:podsim> TIMEOUT 1200)
  # CI does not repeat these under the sanitizers. They run many simulations, or spend their time in other programs.
  if(name MATCHES "^validation/|test_(capture|install|manual|model_configs|page|plan|rl|vllm|write_launch|xla_flags)$" OR
     name MATCHES "workloads_on_fabrics$")
    set_tests_properties(${name} PROPERTIES LABELS slow)
  endif()
endforeach()
