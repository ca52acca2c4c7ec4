add_library(tensift_core
  base/error.cc
  base/machine.cc
  base/units.cc
  program/python_numbers.cc
  program/functions.cc
  program/name_hint.cc
  program/program.cc
  program/routines.cc
  program/uses.cc
  tensor/buffer.cc
  tensor/dtype.cc
  tensor/layout.cc
  tensor/scalar.cc
  tensor/shape.cc
  tensor/tensor.cc
  text/place.cc
)
target_include_directories(tensift_core PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tensift_core PUBLIC
  absl::cord absl::inlined_vector absl::status absl::status_macros absl::statusor absl::str_format
  absl::strings)
set_source_files_properties(program/program.cc PROPERTIES
  COMPILE_DEFINITIONS TENSIFT_VERSION="${PROJECT_VERSION}")

# The table of routines, as a string literal.
file(READ program/routines.txt routines)
file(CONFIGURE OUTPUT routines.inc CONTENT "R\"table(${routines})table\"")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS program/routines.txt)
target_include_directories(tensift_core PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_subdirectory(files)
add_subdirectory(text)

# Expressions and their spelling.
add_library(tensift_expression
  language/builtins.cc
  language/compile.cc
  language/conversion.cc
  language/evaluator.cc
  language/interpreter.cc
  language/library.cc
  language/object.cc
  language/operators.cc
  language/parse.cc
  language/residents.cc
  language/subscript.cc
  language/syntax.cc
  language/words.cc
  program/expression.cc
  program/numpy.cc
  program/program_builder.cc
)
target_link_libraries(tensift_expression PUBLIC tensift_core tensift_text)
