# A project of someone else's. test_cmake.py copies it out of the checkout, with the examples of
# docs/cpp.md.
cmake_minimum_required(VERSION 3.20)
project(user CXX)

find_package(tensift ${WANTED} EXACT REQUIRED)
add_compile_options(-Wall -Werror)
add_subdirectory(manual)

# A shared library, as a plug-in or a Python module would be.
add_library(job SHARED job.cc)
target_link_libraries(job PRIVATE tensift::client)

add_executable(user main.cc)
target_link_libraries(user PRIVATE job tensift::tcmalloc)
set_target_properties(job user PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS job user DESTINATION .)
