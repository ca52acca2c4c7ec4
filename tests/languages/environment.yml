# What the Go, Node and Java examples need. `./dev test languages` installs it into .env/languages.
name: tensift-languages
channels:
  - conda-forge
  - nodefaults
dependencies:
  - go-nocgo=1.26
  - nodejs=24
  - openjdk=21
  - maven=3.9
