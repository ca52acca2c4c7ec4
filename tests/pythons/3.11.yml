# `./dev test pythons` installs this into .env/python3.11.
name: tensift-python3.11
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
