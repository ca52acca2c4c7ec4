# What `cmake --install` and CPack deliver. docs/install.md shows the layout.
include(CMakePackageConfigHelpers)

# The client as one shared library, so that its users link neither gRPC nor Protobuf.
set(parts tensift_client tensift_expression tensift_files tensift_proto tensift_service
          tensift_core tensift_text)
add_library(tensift_shared SHARED)
foreach(part IN LISTS parts)
  set_target_properties(${part} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  # The programs link the same objects, which would otherwise lose their inlining.
  target_compile_options(${part} PRIVATE -fno-semantic-interposition)
  target_sources(tensift_shared PRIVATE $<TARGET_OBJECTS:${part}>)
endforeach()
target_link_libraries(tensift_shared PRIVATE ${parts})
target_link_options(tensift_shared PRIVATE LINKER:--no-undefined)
set_target_properties(tensift_shared PROPERTIES
  OUTPUT_NAME tensift SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(binaries tensiftd tensift tensift_shared)
add_custom_target(installables DEPENDS ${binaries})

# The component `core` is tensift's own files.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME core)
# To change a search path at install, CMake pads it with empty entries, which mean the working folder.
set_target_properties(${binaries} PROPERTIES
  INSTALL_RPATH $ORIGIN/../lib/tensift INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS ${binaries} RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/proto/tensift DESTINATION share/tensift/proto)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/tensift)

write_basic_package_version_file(tensift-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES tensift-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/tensift-config-version.cmake
        DESTINATION lib/cmake/tensift)

# install_made(COMPONENT SCRIPT CALL): installs what CALL, a function of SCRIPT, puts in ${stage}.
set(stage ${CMAKE_CURRENT_BINARY_DIR}/stage)
function(install_made component script call)
  install(CODE "
    include([[${CMAKE_CURRENT_SOURCE_DIR}/${script}]])
    file(REMOVE_RECURSE [[${stage}]])
    ${call}
    file(INSTALL [[${stage}/]] DESTINATION \${CMAKE_INSTALL_PREFIX} USE_SOURCE_PERMISSIONS)
    file(REMOVE_RECURSE [[${stage}]])" COMPONENT ${component})
endfunction()

set(public_headers client/cpp/client.h client/cpp/from_vector.h core/language/parse.h
                   core/files/files.h core/text/literal.h core/text/print.h)
install_made(core headers.cmake
  "publish_headers([[${PROJECT_SOURCE_DIR}]] [[${stage}/include]] ${public_headers})")

# The component `bundled` is all that those need but the C library, from the toolchain's packages.
cmake_path(SET toolchain NORMALIZE ${absl_DIR}/../../..)
install(DIRECTORY ${toolchain}include/absl DESTINATION include/tensift/bundled COMPONENT bundled)
install(FILES tensift-bundled.cmake DESTINATION lib/cmake/tensift COMPONENT bundled)

# Packages whose code is compiled in, so that no list of shared libraries shows them.
set(compiled_in cli11 cpp-httplib libhwy nlohmann_json)
set(environments ${toolchain})
if(TENSIFT_CUDA)
  list(APPEND compiled_in cccl cuda-cudart-static)
  cmake_path(SET toolkit NORMALIZE ${CMAKE_CUDA_COMPILER}/../..)
  list(APPEND environments ${toolkit})
endif()
list(TRANSFORM binaries REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE files)
install_made(bundled bundle.cmake "
    bundle([[${stage}/lib/tensift]] NOTICES [[${stage}/share/doc/tensift]] BINARIES [[${files}]]
           ENVIRONMENTS [[${environments}]] COMPILED_IN ${compiled_in}
           STRIP [[${CMAKE_STRIP}]] OBJDUMP [[${CMAKE_OBJDUMP}]])")
# With those in place, the binaries need no longer look in the toolchain.
install(CODE [[
  foreach(binary bin/tensiftd bin/tensift lib/$<TARGET_FILE_NAME:tensift_shared>)
    file(RPATH_SET FILE $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/${binary}
         NEW_RPATH $<TARGET_PROPERTY:tensiftd,INSTALL_RPATH>)
  endforeach()]] COMPONENT bundled)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME tensift-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
include(CPack)
