# The toolchain and libraries. `./dev` installs them into .env/toolchain.
name: tensift
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - gxx_linux-64=14
  - cmake>=3.28
  - ninja
  - ccache
  - pkg-config
  # Libraries
  - libgrpc>=1.83.1,<1.84
  - libprotobuf=7.35
  - libabseil=20260526
  - libhwy=1.4
  - sleef=3.9
  - gperftools
  - cli11
  - hdrhistogram-c
  - nlohmann_json
  - prometheus-cpp
  - cpp-httplib
  # The build without ICU, which would add 35 MiB to every package.
  - libsqlite=3.54.1[build=*_100]
  - libzip
  - zlib
  - openssl
  # Tests and benchmarks
  - gtest
  - gmock
  - benchmark
  - grpcurl
  - python=3.12
  - pip
  # Linters
  - clang-tools=22
  - clang-22
  - clang-format=22
  - buf
