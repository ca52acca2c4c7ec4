add_subdirectory(ops)
add_subdirectory(store)
add_subdirectory(runtime)
if(TENSIFT_SANITIZE)
  return()
endif()

add_subdirectory(monitor)
add_subdirectory(rpc)

find_package(CLI11 CONFIG REQUIRED)
find_library(TCMALLOC_LIBRARY tcmalloc_minimal REQUIRED)
# All of tensiftd but its GPUs.
add_library(tensift_server_main OBJECT default_folder.cc flags.cc main.cc)
# gRPC allocates and frees large slices all the time, which glibc's malloc maps afresh.
target_link_libraries(tensift_server_main PUBLIC
  tensift_rpc tensift_text absl::log_globals absl::log_initialize absl::log_sink
  absl::log_sink_registry absl::time CLI11::CLI11
  -Wl,--push-state,--no-as-needed ${TCMALLOC_LIBRARY} -Wl,--pop-state)
# CLI11 is slow to optimise. At -O0 the whole program would link this file's std::string.
set_source_files_properties(flags.cc PROPERTIES COMPILE_OPTIONS -O1)

add_executable(tensiftd)
target_link_libraries(tensiftd PRIVATE tensift_server_main tensift_gpu)
add_dependencies(programs tensiftd)
