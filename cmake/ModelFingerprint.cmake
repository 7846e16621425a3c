# Hashes the sources, schemas and data that can change a result, so that a sweep can tell which build made a point.
# Only contents and paths within the project count, so equal trees have equal fingerprints wherever they lie.
function(podsim_model_files root result)
  set(patterns models/*.textproto analysis/*.textproto scenarios/input/*.yaml)
  foreach(folder engine topology models analysis scenarios)
    list(APPEND patterns ${folder}/*.cc ${folder}/*.h ${folder}/*.proto)
  endforeach()
  list(TRANSFORM patterns PREPEND ${root}/)
  file(GLOB_RECURSE files ${ARGN} RELATIVE ${root} ${patterns})
  list(FILTER files EXCLUDE REGEX "^analysis/(exports|page|report)/|^scenarios/(api|cli|python)/|/\\.")
  list(SORT files)
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# The build runs this file as a script, with ROOT and OUTPUT defined.
if(CMAKE_SCRIPT_MODE_FILE)
  podsim_model_files(${ROOT} files)
  foreach(file IN LISTS files)
    file(SHA256 ${ROOT}/${file} hash)
    string(APPEND listing "${hash} ${file}\n")
  endforeach()
  string(SHA256 fingerprint "${listing}")
  file(WRITE ${OUTPUT} "namespace podsim {\nconst char* model_fingerprint() { return \"${fingerprint}\"; }\n}\n")
  return()
endif()

# Gives the target the definition of model_fingerprint(), in a source of its own.
function(podsim_add_model_fingerprint target)
  podsim_model_files(${PROJECT_SOURCE_DIR} files CONFIGURE_DEPENDS)
  set(names ${PODSIM_GENERATED}/model_files.txt)  # It changes when a file is added or removed.
  file(CONFIGURE OUTPUT ${names} CONTENT "@files@" @ONLY)
  list(TRANSFORM files PREPEND ${PROJECT_SOURCE_DIR}/)
  set(source ${PODSIM_GENERATED}/model_fingerprint.cc)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${source} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${files} ${names} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    VERBATIM)
  set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  target_sources(${target} PRIVATE ${source})
endfunction()
