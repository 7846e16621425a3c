find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS support/*.cc */*_test.cc)
add_executable(podsim_tests ${sources})
target_link_libraries(podsim_tests PRIVATE podsim_scenarios GTest::gmock_main)
target_compile_options(podsim_tests PRIVATE -O0)  # They build in half the time, and the product does the work.
gtest_discover_tests(podsim_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)

add_subdirectory(fuzz)

# These use the binary and its files from outside, with the tools that users have.
find_program(PODSIM_PYTHON python3 HINTS /usr/bin REQUIRED)
file(GLOB scripts CONFIGURE_DEPENDS */test_*.py)
foreach(script IN LISTS scripts)
  get_filename_component(name ${script} NAME_WE)
  add_test(NAME ${name} COMMAND ${PODSIM_PYTHON} -B -m pytest -q -p no:cacheprovider ${script})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT PODSIM=$<TARGET_FILE:podsim> TIMEOUT 1200)
endforeach()
