set(PODSIM_GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${PODSIM_GENERATED})

# Most of a source's compile time would go into the headers of Protobuf, fmt and the standard library. They are
# precompiled once, and the sources of each folder are compiled as one unit.
file(CONFIGURE OUTPUT ${PODSIM_GENERATED}/empty.cc CONTENT "")
add_library(podsim_headers OBJECT ${PODSIM_GENERATED}/empty.cc)
target_link_libraries(podsim_headers PRIVATE fmt::fmt protobuf::libprotobuf)
target_precompile_headers(podsim_headers PRIVATE
  <algorithm> <chrono> <cmath> <filesystem> <functional> <map> <memory> <numeric> <optional> <set> <span> <string>
  <unordered_map> <vector> <fmt/format.h> <google/protobuf/descriptor.pb.h> <google/protobuf/map_entry.h>
  <google/protobuf/map_field_inl.h> <google/protobuf/message.h>)

function(podsim_compile_quickly target)
  if(NOT PODSIM_UNITY)
    return()
  endif()
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_filename_component(folder ${source} DIRECTORY)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER "${folder}" group)
    if(source MATCHES "\\.pb\\.cc$")  # Protobuf's files define the same names.
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    else()
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_precompile_headers(${target} REUSE_FROM podsim_headers)
endfunction()

# Makes the library podsim_<name> of all sources and schemas below the current folder, except cli/ and api/.
function(podsim_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  file(GLOB_RECURSE schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.proto)
  list(FILTER sources EXCLUDE REGEX "/scenarios/(cli|api)/[^/]*$")
  foreach(schema IN LISTS schemas)
    string(REGEX REPLACE "proto$" "pb" stem ${PODSIM_GENERATED}/${schema})
    add_custom_command(
      OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR} --cpp_out=${PODSIM_GENERATED} ${schema}
      DEPENDS ${PROJECT_SOURCE_DIR}/${schema}
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_source_files_properties(${stem}.cc PROPERTIES COMPILE_OPTIONS -w)
    list(APPEND sources ${stem}.cc)
  endforeach()
  add_library(podsim_${name} STATIC ${sources})
  podsim_compile_quickly(podsim_${name})
  target_include_directories(podsim_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_include_directories(podsim_${name} SYSTEM PUBLIC ${PODSIM_GENERATED})
endfunction()

# Compiles a folder of text files into the binary: `#include "<folder>.inc"` is a list of string literals, one a file.
# With a suffix such as .js as well, it is those files alone, as "<folder>.js.inc".
function(podsim_embed folder)
  file(GLOB files CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*${ARGN})
  set(literals "")
  foreach(file IN LISTS files)
    file(READ ${file} content)
    string(APPEND literals "R\"embedded(${content})embedded\",\n")
  endforeach()
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
  file(CONFIGURE OUTPUT ${PODSIM_GENERATED}/${name}${ARGN}.inc CONTENT "@literals@" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
endfunction()
