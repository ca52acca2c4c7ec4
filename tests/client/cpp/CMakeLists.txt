# The manual's first example, and the output shown below it, become a test.
set(manual ${PROJECT_SOURCE_DIR}/docs/cpp.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manual})
file(READ ${manual} text)
string(REGEX MATCH "```cpp\n([^`]*)```\n\n```text\n([^`]*)```" example "${text}")
file(CONFIGURE OUTPUT manual_example.inc @ONLY
  CONTENT "@CMAKE_MATCH_1@\nconstexpr char kExampleOutput[] = R\"(@CMAKE_MATCH_2@)\";\n")

tensift_test(client_test
  SOURCES client_test.cc expression_test.cc parse_test.cc spelling.cc transfer_test.cc
  LIBRARIES tensift_client tensift_server_process)
target_include_directories(client_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(client_test PRIVATE TENSIFTD="$<TARGET_FILE:tensiftd>")
add_dependencies(client_test tensiftd)
