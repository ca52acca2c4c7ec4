find_package(nlohmann_json CONFIG REQUIRED)

add_executable(cpp_puppet EXCLUDE_FROM_ALL puppets/puppet.cc)
target_link_libraries(cpp_puppet PRIVATE tensift_client nlohmann_json::nlohmann_json)
