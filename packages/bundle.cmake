# Gathers shared libraries, and their licences, from the conda packages that hold them.
cmake_policy(VERSION 3.28...4.4)

# Reads a package's record in conda-meta into ${package}, ${version}, ${license} and ${unpacked},
# which is the package as it was downloaded.
function(read_record record)
  file(READ ${record} json)
  string(JSON package GET "${json}" name)
  string(JSON version GET "${json}" version)
  string(JSON license GET "${json}" license)
  string(JSON unpacked GET "${json}" extracted_package_dir)
  if(NOT IS_DIRECTORY ${unpacked})
    message(FATAL_ERROR "${package} has left the package cache, ${unpacked}: delete .env")
  endif()
  return(PROPAGATE package version license unpacked)
endfunction()

# copy_libraries(FOLDER STRIP RECORDS LIBRARY...): sets ${used} to the records that hold them.
function(copy_libraries folder strip records)
  set(missing ${ARGN})
  set(used)
  file(MAKE_DIRECTORY ${folder})
  foreach(record IN LISTS records)
    file(STRINGS ${record} contents REGEX "^ *\"lib/[^/]*\\.so")
    set(held)
    foreach(library IN LISTS missing)
      cmake_path(GET library FILENAME name)
      string(FIND "${contents}" "\"lib/${name}\"" position)
      if(position GREATER_EQUAL 0)
        list(APPEND held ${name})
        list(REMOVE_ITEM missing ${library})
      endif()
    endforeach()
    if(held)
      list(APPEND used ${record})
      read_record(${record})
    endif()
    # Conda writes this machine's paths into the copies that it installs. OpenSSL would then read
    # its settings, which can load code, from whoever makes that folder on the user's machine.
    foreach(name IN LISTS held)
      execute_process(COMMAND ${strip} -o ${folder}/${name} ${unpacked}/lib/${name}
                      COMMAND_ERROR_IS_FATAL ANY)
    endforeach()
  endforeach()
  if(missing)
    message(FATAL_ERROR "No conda package holds ${missing}, so there is no notice to bundle it with")
  endif()
  return(PROPAGATE used)
endfunction()

# find_record(NAME RECORD...): sets ${record}.
function(find_record name)
  set(record ${ARGN})
  list(FILTER record INCLUDE REGEX "/${name}-[^-/]*-[^-/]*\\.json$")
  if(NOT record)
    message(FATAL_ERROR "The conda package ${name} is not installed, so its notice is missing")
  endif()
  list(GET record 0 record)
  return(PROPAGATE record)
endfunction()

# write_notices(FOLDER RECORDS USED...): fills FOLDER/licenses, and lists it in FOLDER/NOTICE.
function(write_notices folder records)
  set(lines)
  foreach(record IN LISTS ARGN)
    read_record(${record})
    file(GLOB texts ${unpacked}/info/licenses/* ${unpacked}/share/licenses/*/*)
    # SQLite is in the public domain, and has a blessing in place of a licence.
    if(NOT texts AND NOT license STREQUAL "blessing")
      message(FATAL_ERROR "The conda package ${package} has no licence text")
    endif()
    file(COPY ${texts} DESTINATION ${folder}/licenses/${package} NO_SOURCE_PERMISSIONS)
    file(READ ${unpacked}/info/about.json about)
    string(JSON home GET "${about}" home)
    list(APPEND lines "${package} ${version}\n  ${license}\n  ${home}\n")
    # GCC's libraries come with their exception, and without the licence that it amends.
    if(license MATCHES "^GPL-3")
      set(destination ${folder}/licenses/${package})
      find_record("binutils_impl_[a-z]+-[a-z0-9]+" ${records})
      read_record(${record})
      file(COPY ${unpacked}/info/licenses/COPYING3 DESTINATION ${destination} NO_SOURCE_PERMISSIONS)
    endif()
  endforeach()
  list(REMOVE_DUPLICATES lines)
  list(SORT lines)
  list(JOIN lines "\n" lines)
  file(WRITE ${folder}/NOTICE
    "tensift comes with code from these projects, as conda-forge built them. Each has its licence\n"
    "in the folder of its name under licenses/, and its source or its terms at its address.\n\n"
    "${lines}")
endfunction()

# bundle(FOLDER NOTICES folder BINARIES file... ENVIRONMENTS prefix... [COMPILED_IN package...]
#        STRIP program OBJDUMP program)
# Puts in FOLDER each library that the binaries load, but the C library's. Fails if one of them, or
# of the packages compiled in, has no licence to go with it.
function(bundle folder)
  cmake_parse_arguments(arg "" "NOTICES;STRIP;OBJDUMP" "BINARIES;ENVIRONMENTS;COMPILED_IN" ${ARGN})
  set(CMAKE_GET_RUNTIME_DEPENDENCIES_COMMAND ${arg_OBJDUMP})
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${arg_BINARIES} RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv)\\.so")

  list(TRANSFORM arg_ENVIRONMENTS APPEND /conda-meta/*.json)
  file(GLOB records ${arg_ENVIRONMENTS})
  copy_libraries(${folder} ${arg_STRIP} "${records}" ${libraries})
  foreach(name IN LISTS arg_COMPILED_IN)
    find_record(${name} ${records})
    list(APPEND used ${record})
  endforeach()
  write_notices(${arg_NOTICES} "${records}" ${used})
endfunction()
