find_package(nlohmann_json CONFIG REQUIRED)

add_executable(cpp_puppet EXCLUDE_FROM_ALL puppets/puppet.cc)
target_link_libraries(cpp_puppet PRIVATE tensift_client nlohmann_json::nlohmann_json)
# The benchmarks time it, as the manual says to link a program that moves large tensors.
target_compile_options(cpp_puppet PRIVATE -O1)
target_link_libraries(cpp_puppet PRIVATE ${TCMALLOC_LIBRARY})
