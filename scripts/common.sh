# shellcheck shell=bash disable=SC2034
# What the build scripts share. Sourced, not run.
set -euo pipefail
shopt -s inherit_errexit

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/merganser
VERSION=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$ROOT/Cargo.toml")

# The DuckDB release of the shell and the library. docs/upgrading-duckdb.md says how to move it.
DUCKDB_VERSION=2.0.1

# Prints the releases that the extension is built for, oldest first.
known_versions() {
  awk '!/^#/ { print $1 }' "$ROOT/scripts/duckdb-releases.txt"
}

# In duckdb/, the tag on the unpatched release. It is there once scripts/apply-patches has run.
BASE_TAG=merganser-base

die() {
  echo "error: $*" >&2
  exit 1
}

# Prints the path of the first of these programs that is installed.
first_of() {
  local program
  for program; do
    type -P "$program" && return
  done
  return 1
}

find_compiler() {
  first_of "${MERGANSER_CXX:-clang++-19}" clang++ clang++-{22..14}
}

# One engine for each release and compiler, shared by all checkouts.
engine_directory() {
  local compiler
  compiler=$("$(find_compiler)" --version | sed -n 1p | sha256sum)
  echo "$CACHE/duckdb-$DUCKDB_VERSION-${compiler:0:8}"
}

# Prints the patches' file names, in order.
series() {
  sed -e 's/#.*//' -e '/^[[:space:]]*$/d' "$ROOT/patches/series"
}

# Makes folder $2 a copy of folder $1. Equal files keep their times, so nothing that depends on them is rebuilt.
mirror() {
  local file
  mkdir -p "$2"
  while read -r file; do
    [[ -e $1/$file ]] || rm "$2/$file"
  done < <(find "$2" -type f -printf '%P\n')
  while read -r file; do
    cmp -s "$1/$file" "$2/$file" || install -D -m 644 "$1/$file" "$2/$file"
  done < <(find "$1" -type f -printf '%P\n')
}

# Prints the path of the source archive of DuckDB release $1, which it fetches if need be.
source_archive() {
  local crate checksum
  read -r _ crate checksum < <(awk -v release="$1" '$1 == release' "$ROOT/scripts/duckdb-releases.txt")
  echo "Fetching the source of DuckDB $1" >&2
  cargo info --quiet --registry crates-io "libduckdb-sys@$crate" >/dev/null
  local archives=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"libduckdb-sys-$crate"/duckdb.tar.gz)
  sha256sum --check --status <<<"$checksum  ${archives[0]}" ||
    die "${archives[0]} is not the source that this project was written for"
  echo "${archives[0]}"
}

# Unpacks DuckDB's source into the engine directory $1, unless it is there.
fetch_source() {
  [[ -d $1/source ]] && return
  local archive
  archive=$(source_archive "$DUCKDB_VERSION")
  mkdir -p "$1/unpacking"
  tar -xzf "$archive" -C "$1/unpacking" --no-same-owner
  mv "$1/unpacking/duckdb" "$1/source"
  rmdir "$1/unpacking"
}

# Prints DuckDB's name for this machine.
native_platform() {
  case $(uname -m) in
    x86_64) echo linux_amd64 ;;
    aarch64) echo linux_arm64 ;;
    *) die "DuckDB has no official build for $(uname -m)" ;;
  esac
}
