# The compiler for libFuzzer. `./dev fuzz` installs it into .env/clang.
name: tensift-fuzz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-22
  - compiler-rt22
  # For llvm-symbolizer, which puts names on a report's stack.
  - llvm-tools=22
