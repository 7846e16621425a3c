# Current Protobuf must be found through its own package, which brings Abseil; Debian's has none.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()

find_package(Boost CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(fmt REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C HL)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(simdjson REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)
find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)  # The name of its target differs between versions.
find_path(PCRE2_INCLUDE_DIR pcre2.h REQUIRED)  # Debian has no CMake package for it.
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)

if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()
