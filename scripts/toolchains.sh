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

# DuckDB turns a reference_wrapper<T> into one of const T. GCC 8's header predates that, and gets it here.
convert_references() {
  local header=$sysroot/../include/c++/8.5.0/bits/refwrap.h
  local constructor='template<typename U, typename = typename enable_if<is_convertible<U*, _Tp*>::value>::type>'
  constructor+=' reference_wrapper(reference_wrapper<U> other) noexcept : reference_wrapper(other.get()) { }'
  grep -qF "$constructor" "$header" || sed -i "/reference_wrapper(_Tp&&) = delete;/a $constructor" "$header"
}

# The engine of variant $1, and what links it. Sets `engine`, its folder, `cmake_options` and `profile`.
#   plain         for this machine, and quick to link
#   instrumented  counts what it runs, for scripts/train
#   tuned         optimised by the profile that the training left, and at link time
# The last two are built with the toolchain MERGANSER_TOOLCHAIN: `native`, or this machine's portable one.
use_engine() {
  local toolchain=${MERGANSER_TOOLCHAIN:-native} training
  use_native_toolchain
  engine=$(engine_directory)
  cmake_options=(-DVARIANT="$1")
  [[ $1 != plain ]] || return 0

  if [[ $toolchain != native ]]; then
    [[ $toolchain == "$(native_platform)" ]] || die "the engine is built for native or $(native_platform), not $toolchain"
    use_portable_toolchain "$(uname -m)"
    convert_references
    cmake_options+=(-DCMAKE_CXX_FLAGS="${compile_flags[*]}" -DCMAKE_{EXE,SHARED,MODULE}_LINKER_FLAGS="${link_flags[*]}")
    export HOST_CFLAGS="${link_flags[*]} -Qunused-arguments" HOST_CXXFLAGS="${compile_flags[*]}"
  fi
  training=$(cat "$ROOT"/scripts/training/*.sql | sha256sum)
  profile=$engine-$toolchain-${training:0:8}.profdata
  case $1 in
    instrumented) engine+=-$toolchain-instrumented ;;
    tuned)
      engine=${profile%.*}-tuned
      # Only the compiler's own archiver can read its bitcode.
      cmake_options+=(-DPROFILE="$profile" -DCMAKE_AR="$("$compiler" -print-prog-name=llvm-ar)"
        -DCMAKE_RANLIB="$("$compiler" -print-prog-name=llvm-ranlib)")
      ;;
    *) die "unknown variant '$1': use plain, instrumented or tuned" ;;
  esac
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
