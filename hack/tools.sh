#!/usr/bin/env bash
# Installs the pinned programs that the demo and the tests run, so that each is
# $SLIPWAY_TOOLS/bin/NAME. A program on PATH is used if its version is right.
set -euo pipefail

usage() {
  cat >&2 <<USAGE
usage: hack/tools.sh GROUP...
  demo     etcd, Kubernetes, PostgreSQL
  helm     Helm 3 and 4
  publish  helm, with crane
  test     demo and helm, with a scheduler, MySQL, MariaDB, PgBouncer, OpenSSL, Alembic and Django
  e2e      test and publish, with CoreDNS, Argo CD, Flux's CLI, dbmate and a node's Debian packages (needs root)
  miniflux two releases of it, built from source
  lint     golangci-lint
  old      the oldest tested Kubernetes and Argo CD, in old/bin
Programs go into \$SLIPWAY_TOOLS, by default .tools in the checkout.
USAGE
  exit 2
}

KUBERNETES=1.34.3 OLD_KUBERNETES=1.29.4
ARGOCD=3.4.3 OLD_ARGOCD=2.12.3
HELM3=3.19.0 HELM4=4.2.0
ETCD=3.4.16 COREDNS=1.8.4 FLUX=2.8.8
POSTGRESQL=18 MYSQL=9.6.0 DBMATE=2.36.0
GOLANGCI_LINT=2.12.2 CRANE=0.21.6
ALEMBIC=1.18.4 DJANGO=5.2
MINIFLUX="2.3.5 2.3.6"

die() {
  echo "error: $1" >&2
  echo "hint: $2" >&2
  exit 1
}

# has_version PROGRAM VERSION
has_version() {
  local args=(--version)
  case ${1##*/} in
    kubectl | argocd) args=(version --client) ;;
    helm* | crane) args=(version) ;;
  esac
  KUBECONFIG=/dev/null "$1" "${args[@]}" 2>/dev/null | grep -E "(^|[^0-9.])${2//./\\.}([^0-9]|$)" >/dev/null
}

# on_path NAME VERSION prints the first program of that name and version outside the tools folder.
on_path() {
  local path
  while read -r path; do
    if [[ $path != "$tools"/* ]] && has_version "$path" "$2"; then
      echo "$path"
      return
    fi
  done < <(type -aP "$1" || true)
  return 1
}

# conda PACKAGE VERSION NAME[=PROGRAM]... links each program into $bin. $WITH names a package to install beside it.
conda() {
  local package=$1 version=$2 entry name program path
  local prefix=$tools/conda/$package-$version
  shift 2
  for entry; do
    name=${entry%=*} program=${entry#*=}
    [[ -x $bin/$name && -e $bin/.$name-$version ]] && continue
    if ! path=$(on_path "$program" "$version"); then
      path=$prefix/bin/$program
      [[ -e $prefix/.complete ]] || conda_create "$prefix" "$package=$version" "$program $version"
      [[ -x $path ]] || die "conda-forge's $package has no $program" "put $program $version on PATH"
    fi
    rm -f "$bin/.$name"-[0-9]*
    ln -sfn "$path" "$bin/$name"
    touch "$bin/.$name-$version"
  done
}

conda_create() {
  local prefix=$1 spec=$2 wanted=$3 installer
  installer=$(type -P micromamba || type -P mamba || type -P conda) ||
    die "$wanted is not on PATH, and neither is micromamba, mamba or conda" \
      "install micromamba (https://mamba.readthedocs.io), or put $wanted on PATH"
  echo "tools: installing $spec" >&2
  rm -rf "$prefix"
  "$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$spec" ${WITH:+"$WITH"} >"$tools/install.log" 2>&1 ||
    { cat "$tools/install.log" >&2; die "could not install $spec from conda-forge" "put $wanted on PATH"; }
  touch "$prefix/.complete"
}

# unpack PACKAGE PROGRAM... serves what conda-forge lacks. It unpacks a Debian package and
# the libraries it is missing, which needs no root and starts no system service.
unpack() {
  local package=$1 root=$tools/debian program path
  shift
  for program; do
    [[ -x $bin/$program ]] && continue
    if path=$(PATH=${PATH//$bin/}:/usr/sbin type -P "$program"); then
      ln -sfn "$path" "$bin/$program"
      continue
    fi
    [[ -e $root/.$package ]] || download "$package" "$root"
    path=$(PATH=$root/usr/sbin:$root/usr/bin type -P "$program") ||
      die "Debian's $package has no $program" "put $program on PATH"
    wrap "$path" "$root"
  done
}

download() {
  local package=$1 root=$2 apt=$tools/apt deb
  type -P apt-get >/dev/null || die "$package is not installed, and there is no apt-get" "install $package and put it on PATH"
  echo "tools: unpacking $package" >&2
  local options=(-qq -o "Dir::State::lists=$apt/lists" -o "Dir::Cache=$apt/cache" -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
  mkdir -p "$apt/lists/partial" "$apt/cache/archives/partial" "$root"
  apt-get "${options[@]}" update
  apt-get "${options[@]}" install --download-only --reinstall --no-install-recommends --yes "$package"
  for deb in "$apt"/cache/archives/*.deb; do dpkg-deb --extract "$deb" "$root" && rm "$deb"; done
  touch "$root/.$package"
}

# wrap PATH ROOT writes a script that runs an unpacked program with its own libraries and data.
wrap() {
  local path=$1 root=$2 name=${1##*/} libraries last=
  libraries=$root/usr/lib/$(uname -m)-linux-gnu:$root/lib/$(uname -m)-linux-gnu
  [[ $name != mariadb* ]] || printf -v last '%q' "--basedir=$root/usr"
  rm -f "$bin/$name"
  printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@" %s\n' "$libraries" "$path" "$last" >"$bin/$name"
  chmod +x "$bin/$name"
}

# system PACKAGE... installs Debian packages on the machine itself.
system() {
  local package missing=()
  for package; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)) || ! type -P apt-get >/dev/null; then
    die "the end-to-end node needs Debian packages that are not installed" "as root on Debian, run: apt-get install ${missing[*]}"
  fi
  echo "tools: installing ${missing[*]}" >&2
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install --yes --no-install-recommends "${missing[@]}" >"$tools/install.log"
}

# Neither conda-forge nor Debian has dbmate. Its authors publish the binary as an npm package.
dbmate_release() {
  local prefix=$tools/npm/dbmate-$DBMATE path
  [[ -x $bin/dbmate ]] && has_version "$bin/dbmate" $DBMATE && return
  if ! path=$(on_path dbmate $DBMATE); then
    type -P npm >/dev/null || die "dbmate $DBMATE is not on PATH, and neither is npm" "put one of them on PATH"
    echo "tools: installing dbmate $DBMATE" >&2
    npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$prefix" "dbmate@$DBMATE" ||
      die "could not install dbmate $DBMATE with npm" "put it on PATH"
    path=$(echo "$prefix"/node_modules/@dbmate/*/bin/dbmate)
  fi
  ln -sfn "$path" "$bin/dbmate"
}

# miniflux is real software for the tests to upgrade. These flags share the tests' build cache.
miniflux_releases() {
  local version prefix
  for version in $MINIFLUX; do
    prefix=$tools/go/miniflux-$version
    [[ -x $bin/miniflux-$version ]] && continue
    echo "tools: building miniflux $version" >&2
    GOBIN=$prefix CGO_ENABLED=0 go install -trimpath -ldflags='-s -w' "miniflux.app/v2@v$version" ||
      die "could not build miniflux $version" "check that go install can download modules"
    ln -sfn "$prefix/miniflux.app" "$bin/miniflux-$version"
  done
}

kubernetes() {
  conda kubernetes-server "$1" kube-apiserver kube-controller-manager "${@:2}"
  conda kubernetes-client "$1" kubectl
}

group() {
  local bin=$tools/bin
  case $1 in
    demo)
      conda etcd $ETCD etcd
      kubernetes $KUBERNETES
      conda postgresql $POSTGRESQL postgres initdb psql pg_dump pg_basebackup
      ;;
    helm)
      conda kubernetes-helm $HELM3 helm3=helm
      conda kubernetes-helm $HELM4 helm4=helm helm
      ;;
    publish)
      group helm
      conda crane $CRANE crane
      ;;
    test)
      group demo
      group helm
      kubernetes $KUBERNETES kube-scheduler
      conda mysql-server $MYSQL mysqld
      unpack mariadb-server-core mariadbd mariadb-install-db
      # mariadb-install-db looks for my_print_defaults beside itself.
      [[ -L $bin/mariadbd || -e $tools/debian/.mariadb-client-core ]] || download mariadb-client-core "$tools/debian"
      unpack pgbouncer pgbouncer
      unpack openssl openssl
      WITH=psycopg2 conda alembic $ALEMBIC alembic
      WITH=psycopg2 conda django $DJANGO django-admin
      ;;
    e2e)
      group test
      group publish
      kubernetes $KUBERNETES kubelet kube-proxy
      conda coredns $COREDNS coredns
      conda argocd-cli $ARGOCD argocd
      conda flux $FLUX flux
      dbmate_release
      system containerd runc containernetworking-plugins busybox-static iptables conntrack iproute2 redis-server buildah git openssl
      ;;
    miniflux) miniflux_releases ;;
    lint) conda golangci-lint $GOLANGCI_LINT golangci-lint ;;
    old)
      bin=$tools/old/bin
      mkdir -p "$bin"
      kubernetes $OLD_KUBERNETES
      conda argocd-cli $OLD_ARGOCD argocd
      ;;
    *) usage ;;
  esac
}

(($#)) || usage
tools=${SLIPWAY_TOOLS:-$(dirname "$0")/../.tools}
mkdir -p "$tools/bin"
tools=$(cd "$tools" && pwd)
# macOS has no flock; there, do not run two installs at once.
if type -P flock >/dev/null; then
  exec 9>"$tools/.lock"
  flock 9
fi
for name; do group "$name"; done
