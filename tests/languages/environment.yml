# The oldest Go, Node and Java that the libraries take. `./dev test languages` installs it into .env/languages.
name: tensift-languages
channels:
  - conda-forge
  - nodefaults
dependencies:
  - go-nocgo=1.26
  - nodejs=20
  - openjdk=17
  - maven=3.9
