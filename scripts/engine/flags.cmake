# How every unit that sees DuckDB's headers is compiled: the engine, its patched units and the bridge.
# Expects DUCKDB_SOURCE, the unpacked source package, and VARIANT and PROFILE, as `use_engine` of toolchains.sh sets them.
# Defines the interface target `duckdb_flags`, DUCKDB_UNITS, and LTO, the options for the engine and its patched units.

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

file(READ ${DUCKDB_SOURCE}/manifest.json manifest)

function(append_manifest_list result)
  string(JSON length LENGTH "${manifest}" ${ARGN})
  string(JSON entries GET "${manifest}" ${ARGN})
  math(EXPR last "${length} - 1")
  foreach(index RANGE ${last})
    string(JSON entry GET "${entries}" ${index})
    list(APPEND ${result} ${entry})
  endforeach()
  set(${result} ${${result}} PARENT_SCOPE)
endfunction()

add_library(duckdb_flags INTERFACE)

append_manifest_list(DUCKDB_UNITS base cpp_files)
append_manifest_list(includes base include_dirs)
foreach(extension core_functions parquet json icu)
  append_manifest_list(DUCKDB_UNITS extensions ${extension} cpp_files)
  append_manifest_list(includes extensions ${extension} include_dirs)
  string(TOUPPER ${extension} name)
  target_compile_definitions(duckdb_flags INTERFACE DUCKDB_EXTENSION_${name}_LINKED=1)
endforeach()
list(TRANSFORM DUCKDB_UNITS REPLACE "^duckdb/" "")
list(REMOVE_DUPLICATES includes)
list(TRANSFORM includes PREPEND ${DUCKDB_SOURCE}/)

target_include_directories(duckdb_flags SYSTEM INTERFACE ${DUCKDB_SOURCE} ${includes})
target_compile_definitions(duckdb_flags INTERFACE NDEBUG DUCKDB_HAVE_FDATASYNC=1 DUCKDB_EXTENSION_AUTOINSTALL_DEFAULT=1
                                                  DUCKDB_EXTENSION_AUTOLOAD_DEFAULT=1)
target_compile_options(duckdb_flags INTERFACE -O3 -fno-semantic-interposition -fvisibility-inlines-hidden
                                              -ffunction-sections -fdata-sections)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # The official builds' instruction set. It also decides where floating-point products are fused, and so the answers.
  target_compile_options(duckdb_flags INTERFACE -march=x86-64-v3)
endif()

function(add_llvm_options)
  list(TRANSFORM ARGV PREPEND "SHELL:-mllvm ")
  target_compile_options(duckdb_flags INTERFACE ${ARGV})
endfunction()

if(VARIANT STREQUAL instrumented)
  target_compile_options(duckdb_flags INTERFACE -fprofile-generate -fno-vectorize -fno-slp-vectorize -fno-unroll-loops)
  # The counters are placed before the passes that these options cut short, which more than halves the time to build.
  add_llvm_options(-inline-threshold=-10000 -fast-isel -regalloc=fast -optimize-regalloc=0)
elseif(VARIANT STREQUAL tuned)
  # A function that has changed since the training is compiled without its profile.
  target_compile_options(duckdb_flags INTERFACE -fprofile-use=${PROFILE} -Wno-backend-plugin)
  set(LTO -flto=thin)
  # What the training seldom ran may be a user's inner loop, so it is optimised for speed too.
  set(COLD_CODE_OPTIONS -pgso=false -profile-summary-cold-count=0 -inline-cold-callsite-threshold=125
                        -loop-vectorize-with-block-frequency=false)
  add_llvm_options(${COLD_CODE_OPTIONS})
endif()
if(VARIANT MATCHES "instrumented|tuned")
  # The two builds have different folders, which must not be part of a static function's name in the profile.
  add_llvm_options(-static-func-full-module-prefix=false)
endif()
