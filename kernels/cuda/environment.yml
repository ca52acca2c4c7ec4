# The CUDA toolkit. `./dev build --cuda` installs it into .env/cuda.
name: tensift-cuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-version=13.0
  # nvcc without a host compiler of its own.
  - cuda-nvcc-impl
  - cuda-cudart-static
  - cuda-cccl
