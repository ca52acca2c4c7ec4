# `./dev test pythons` installs this into .env/python3.14.
name: tensift-python3.14
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
