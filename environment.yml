# Builds rectool without apt. docs/install.md has the commands.
name: rectool
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake
  - ninja
  - pkg-config
  - cli11
  - cppzmq
  - eigen
  - fmt
  - libhwy
  - libprotobuf
  - libsodium
  - libutf8proc
  - nlohmann_json
  - onnx
  - pugixml
  - spdlog
  - xxhash
  - yaml-cpp
  - zeromq
  - zlib
  - zstd
