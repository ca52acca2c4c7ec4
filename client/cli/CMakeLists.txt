find_package(CLI11 CONFIG REQUIRED)

add_subdirectory(loadtest)

add_executable(tensift
  command_line.cc
  eval_command.cc
  exit_code.cc
  file_name.cc
  loadtest/command.cc
  loadtest/flags.cc
  main.cc
  operands.cc
  operation_commands.cc
  options.cc
  output.cc
  progress_bar.cc
  request_commands.cc
  server_commands.cc
  session.cc
)
target_link_libraries(tensift PRIVATE
  tensift_client tensift_files tensift_loadtest absl::log_globals absl::log_initialize absl::time
  CLI11::CLI11 ${TCMALLOC_LIBRARY})
# These run once, in microseconds, and take long to optimise.
set_source_files_properties(command_line.cc operation_commands.cc PROPERTIES COMPILE_OPTIONS -O1)
add_dependencies(programs tensift)
