# Installs the toolchain and the Python tools under $root/.env, and puts them in the environment.
# Sourced by ./dev. Progress goes to standard error, so a command's own output stays clean.

env_dir=$root/.env
toolchain=$env_dir/toolchain
cuda=$env_dir/cuda
clang=$env_dir/clang
languages=$env_dir/languages
deploy=$env_dir/deploy
venv=$env_dir/venv
host=x86_64-conda-linux-gnu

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

# install_packages FILE PREFIX: makes PREFIX hold the conda packages that FILE lists.
install_packages() {
  local specs prefix=$2 action=create
  mapfile -t specs < <(sed -n '/^dependencies:/,$s/^ *- *//p' "$root/$1")
  if command -v micromamba >/dev/null; then
    [[ -d $prefix/conda-meta ]] && action=install
    micromamba $action --yes --quiet --root-prefix "$env_dir/mamba" --prefix "$prefix" \
      --override-channels --channel conda-forge "${specs[@]}"
  else
    command -v python3 >/dev/null || fail "install micromamba or Python 3 first"
    python3 -m venv "$env_dir/installer"
    "$env_dir/installer/bin/pip" install --quiet py-rattler
    RATTLER_CACHE_DIR=$env_dir/rattler "$env_dir/installer/bin/python" \
      "$root/tools/install_toolchain.py" "$prefix" "${specs[@]}"
  fi
}

install_requirements() {
  [[ -x $venv/bin/pip ]] || "$toolchain/bin/python" -m venv "$venv"
  "$venv/bin/pip" install --quiet --requirement "$root/$1"
}

use_toolchain() {
  [[ $(uname -sm) == "Linux x86_64" ]] || fail "tensift builds on x86-64 Linux only"
  once environment.yml install_packages environment.yml "$toolchain"
  export PATH=$root/build/bin:$toolchain/bin:$PATH
  export CC=$toolchain/bin/$host-gcc CXX=$toolchain/bin/$host-g++
  export CMAKE_PREFIX_PATH=$toolchain${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
  export CCACHE_DIR=${CCACHE_DIR:-$env_dir/ccache} CCACHE_BASEDIR=$root
}

use_cuda() {
  use_toolchain
  once kernels/cuda/environment.yml install_packages kernels/cuda/environment.yml "$cuda"
  export CUDACXX=$cuda/bin/nvcc CUDAHOSTCXX=$CXX
}

# Clang compiles and links against the toolchain's libraries, as GCC does.
use_clang() {
  use_toolchain
  once tests/fuzz/environment.yml install_packages tests/fuzz/environment.yml "$clang"
  export CXX=$clang/bin/clang++-22 ASAN_SYMBOLIZER_PATH=$clang/bin/llvm-symbolizer
  export CXXFLAGS="--target=$host --sysroot=$toolchain/$host/sysroot --gcc-toolchain=$toolchain"
}

# Go, Node and Java, with what they download and compile kept beside them.
use_languages() {
  use_python
  once tests/languages/environment.yml install_packages tests/languages/environment.yml "$languages"
  local cache=$env_dir/caches authorities=/etc/ssl/certs/java/cacerts
  export PATH=$languages/bin:$PATH JAVA_HOME=$languages/lib/jvm GOROOT=$languages/go CGO_ENABLED=0
  export GOMODCACHE=$cache/go-modules GOCACHE=$cache/go npm_config_cache=$cache/npm
  export GOFLAGS="-modcacherw ${GOFLAGS:-}" # Or .env could not be deleted.
  # This JDK has its own list of authorities, which lacks any that were added to the system's.
  [[ ! -f $authorities ]] || MAVEN_OPTS="-Djavax.net.ssl.trustStore=$authorities ${MAVEN_OPTS:-}"
  export MAVEN_OPTS="-Dmaven.repo.local=$cache/maven ${MAVEN_OPTS:-}"
}

use_deploy() {
  export PATH=$deploy/bin:$PATH:/usr/sbin
  command -v haproxy >/dev/null || fail "install HAProxy 2.6 or later: apt-get install haproxy"
  use_python tests/deploy/requirements.txt
  once tests/deploy/environment.yml install_packages tests/deploy/environment.yml "$deploy"
}

# The compute capabilities of this machine's GPUs as CMake lists them, such as 80;90, or nothing.
# The toolkit has no compiler for those before 75.
local_gpus() {
  nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
    sed -En 's/^([0-9]+)\.([0-9])$/\1\2/p' | awk '$1 >= 75' | sort -un | paste -sd ';' || true
}

# use_python [REQUIREMENTS...]
use_python() {
  use_toolchain
  local file
  for file in requirements.txt "$@"; do once "$file" install_requirements "$file"; done
  export PATH=$venv/bin:$PATH
  export PYTHONPATH=$root/client/python${PYTHONPATH:+:$PYTHONPATH}
}

# install_other_python FILE PREFIX
install_other_python() {
  install_packages "$1" "$2"
  "$2/bin/python" -m pip install --quiet --requirement "$root/tests/pythons/requirements.txt"
}

# use_other_python VERSION: makes `python` that one, with the client and what its tests need.
use_other_python() {
  local file=tests/pythons/$1.yml prefix=$env_dir/python$1
  once "$file" install_other_python "$file" "$prefix"
  export PATH=$prefix/bin:$PATH PYTHONPATH=$root/client/python
}
