# Installs the toolchain and the Python tools under $root/.env, and puts them in the environment.
# Sourced by ./dev. Progress goes to standard error, so a command's own output stays clean.

env_dir=$root/.env
toolchain=$env_dir/toolchain
venv=$env_dir/venv
host=$(uname -m)-conda-linux-gnu

fail() {
  echo "dev: $*" >&2
  exit 2
}

# once FILE COMMAND...: runs COMMAND unless it has succeeded since FILE last changed.
once() {
  local file=$1 stamp=$env_dir/installed/${1//\//-}
  shift
  cmp -s "$root/$file" "$stamp" && return
  mkdir -p "$env_dir/installed"
  (
    flock 9 # A second ./dev waits here rather than use half an installation.
    cmp -s "$root/$file" "$stamp" && exit
    echo "Installing $file into $env_dir"
    "$@"
    cp "$root/$file" "$stamp"
  ) 9>"$env_dir/lock" >&2
}

# install_packages FILE...: makes the toolchain hold the conda packages that the files list.
install_packages() {
  local specs action=create
  mapfile -t specs < <(cd "$root" && sed -sn '/^dependencies:/,$s/^ *- *//p' "$@")
  if command -v micromamba >/dev/null; then
    [[ -d $toolchain/conda-meta ]] && action=install
    micromamba $action --yes --quiet --root-prefix "$env_dir/mamba" --prefix "$toolchain" \
      --override-channels --channel conda-forge "${specs[@]}"
  else
    command -v python3 >/dev/null || fail "install micromamba or Python 3 first"
    python3 -m venv "$env_dir/installer"
    "$env_dir/installer/bin/pip" install --quiet py-rattler
    RATTLER_CACHE_DIR=$env_dir/rattler "$env_dir/installer/bin/python" \
      "$root/tools/install_toolchain.py" "$toolchain" "${specs[@]}"
  fi
}

install_requirements() {
  [[ -x $venv/bin/pip ]] || "$toolchain/bin/python" -m venv "$venv"
  "$venv/bin/pip" install --quiet --requirement "$root/$1"
}

use_toolchain() {
  [[ $(uname -s) == Linux ]] || fail "tensift builds on Linux only"
  once environment.yml install_packages environment.yml
  export PATH=$root/build/bin:$toolchain/bin:$PATH
  export CC=$toolchain/bin/$host-gcc CXX=$toolchain/bin/$host-g++
  export CMAKE_PREFIX_PATH=$toolchain${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
  export CCACHE_DIR=${CCACHE_DIR:-$env_dir/ccache} CCACHE_BASEDIR=$root
}

# use_python [REQUIREMENTS...]
use_python() {
  use_toolchain
  local file
  for file in requirements.txt "$@"; do once "$file" install_requirements "$file"; done
  export PATH=$venv/bin:$PATH
  export PYTHONPATH=$root/client/python${PYTHONPATH:+:$PYTHONPATH}
}
