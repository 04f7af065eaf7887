# shellcheck shell=bash disable=SC2034
# The toolchain of each platform. Sourced after common.sh.
# Each function sets `compiler`, `compile_flags` and `link_flags` for C++, and `rust_target`.

# This machine's compiler and libraries.
use_native_toolchain() {
  compiler=$(find_compiler)
  compile_flags=()
  link_flags=(-fuse-ld=lld)
  rust_target=$(rustc --print host-tuple)
}

# glibc 2.28 and GCC 8's libstdc++ for processor $1: the libraries of manylinux_2_28. Also sets `sysroot`.
use_portable_toolchain() {
  local triple=$1-conda-linux-gnu libraries
  use_native_toolchain
  case $1 in
    x86_64) libraries=$("$ROOT/scripts/conda" sysroot_linux-64=2.28 lib{stdcxx,gcc}-{devel_linux-64,ng}=8.5) ;;
    aarch64)
      libraries=$("$ROOT/scripts/conda" sysroot_linux-aarch64=2.28 libstdcxx-devel_linux-aarch64=8.5 \
        libgcc-devel_linux-aarch64=9.5)
      link_flags+=(-L"$("$ROOT/scripts/conda" --platform=linux-aarch64 libgcc)/lib")
      ;;
  esac
  sysroot=$libraries/$triple/sysroot
  compile_flags=(--target="$triple" --sysroot="$sysroot" -stdlib++-isystem "$libraries/$triple/include/c++/8.5.0"
    -stdlib++-isystem "$libraries/$triple/include/c++/8.5.0/$triple")
  link_flags+=(--target="$triple" --sysroot="$sysroot" --gcc-toolchain="$libraries" -L"$libraries/lib")
  if [[ $1 != "$(uname -m)" ]]; then
    use_cross_rust "$1-unknown-linux-gnu"
  fi
}

# WebAssembly with native exceptions, as a side module of Emscripten. Also sets `emscripten`, the tools' folder.
use_wasm_toolchain() {
  emscripten=$("$ROOT/scripts/conda" emscripten=4.0.9)
  local sysroot=$emscripten/lib/emscripten-4.0.9/cache/sysroot
  compiler=$emscripten/bin/clang++
  # An idx_t that counts something in memory also fits a size_t of 32 bits.
  compile_flags=(--target=wasm32-unknown-emscripten --sysroot="$sysroot" --no-default-config -fwasm-exceptions
    -isystem "$sysroot/include/compat" -DEMSCRIPTEN -Wno-c++11-narrowing)
  link_flags=(-shared --experimental-pic -Bsymbolic --import-memory --unresolved-symbols=import-dynamic)
  export TARGET_AR=$emscripten/bin/llvm-ar
  use_cross_rust wasm32-unknown-emscripten
}

# Makes cargo use a Rust that has the standard library for target $1.
use_cross_rust() {
  local rust
  rust=$("$ROOT/scripts/conda" rust=1.93.1 "rust-std-$1")
  rust_target=$1
  export RUSTC=$rust/bin/rustc
}
