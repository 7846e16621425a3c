cmake_minimum_required(VERSION 3.21)
project(podsim VERSION 0.3.0 DESCRIPTION "A discrete-event simulator of TPU pods" LANGUAGES C CXX)

option(PODSIM_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(PODSIM_BENCHMARKS "Build the benchmarks, which need SimGrid" OFF)
option(PODSIM_UNITY "Compile each folder as one unit, with precompiled headers" ON)
option(PODSIM_WERROR "Treat compiler warnings as errors" OFF)
set(PODSIM_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Libraries.cmake)
include(cmake/ModelFingerprint.cmake)

# Each folder may include only those above it.
add_subdirectory(engine)
add_subdirectory(topology)
add_subdirectory(models)
add_subdirectory(analysis)
add_subdirectory(scenarios)

if(SKBUILD)  # pip is building the Python package.
  add_subdirectory(scenarios/python)
else()
  include(cmake/Install.cmake)
endif()

if(PODSIM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(PODSIM_BENCHMARKS)
  add_subdirectory(tests/benchmarks)
endif()
