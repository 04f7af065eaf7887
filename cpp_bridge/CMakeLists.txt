# Compiles the bridge and the patched units, and does every final link. scripts/build runs it, after cargo.
cmake_minimum_required(VERSION 3.19)
project(merganser CXX)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(DUCKDB_SOURCE ${ENGINE}/source)
include(../scripts/engine/flags.cmake)

set(GENERATED ${CMAKE_BINARY_DIR}/generated)
set(OVERLAY ${CMAKE_BINARY_DIR}/overlay)

set(WARNINGS -Wall -Wextra)
if(CMAKE_CXX_COMPILER_VERSION MATCHES "^19\\.")
  # Only the compiler that CI runs: a new warning of another must not stop a user's build.
  list(APPEND WARNINGS -Werror)
endif()

include_directories(. ${GENERATED})
add_compile_definitions(DUCKDB_BUILD_LIBRARY DUCKDB_ENABLE_JEMALLOC)
link_libraries(duckdb_flags)
add_link_options(-fuse-ld=lld LINKER:--gc-sections LINKER:-z,defs $<$<STREQUAL:${VARIANT},instrumented>:-fprofile-generate>)

# The patched units. They precede the archive in a link, so the linker never looks at the units that they replace.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${OVERLAY}/units)
file(STRINGS ${OVERLAY}/units patched_units)
list(TRANSFORM patched_units PREPEND ${OVERLAY}/)
add_library(patched OBJECT ${patched_units})
target_compile_options(patched PRIVATE -w ${LTO})
target_include_directories(patched PRIVATE ${ENGINE}/project/jemalloc)

# The operators. They need no patch, so the loadable extension shares them.
file(GLOB_RECURSE operator_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER operator_sources EXCLUDE REGEX "/cpp_bridge/(entry/|compat/duckdb_1)")
file(GLOB_RECURSE generated_sources CONFIGURE_DEPENDS ${GENERATED}/merganser-bridge/*.cc)
add_library(bridge OBJECT ${operator_sources} ${generated_sources} entry/extension.cpp)
target_compile_options(bridge PRIVATE ${WARNINGS})
# Most of a file's time goes into DuckDB's headers and templates, which a few large units get through once each.
set_target_properties(bridge PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 14)
set_source_files_properties(${generated_sources} PROPERTIES COMPILE_OPTIONS -w)
set_source_files_properties(entry/extension.cpp PROPERTIES COMPILE_DEFINITIONS MERGANSER_VERSION="${VERSION}")

add_library(linked_extensions OBJECT entry/linked_extensions.cpp)
target_compile_options(linked_extensions PRIVATE ${WARNINGS})

file(GLOB shell_sources CONFIGURE_DEPENDS ../shell/engine/*.cpp)
add_library(shell_engine OBJECT ${shell_sources} ${GENERATED}/merganser-shell/src/engine.rs.cc)
target_include_directories(shell_engine PRIVATE ../shell)
target_compile_options(shell_engine PRIVATE ${WARNINGS})

# The engine's precompiled duckdb.hpp has one path for all checkouts, which lets ccache share what is built on it.
set(precompiled "SHELL:-Xclang -include-pch -Xclang ${ENGINE}/build/CMakeFiles/duckdb_engine.dir/cmake_pch.hxx.pch")
foreach(target patched linked_extensions shell_engine)
  target_compile_options(${target} PRIVATE ${precompiled})
endforeach()

if(BUILD_TYPE STREQUAL release)
  target_compile_options(bridge PRIVATE ${precompiled})
else()
  target_sources(bridge PRIVATE entry/system_allocator.cpp)
  target_compile_definitions(bridge PRIVATE DUCKDB_FORCE_ASSERT _GLIBCXX_ASSERTIONS)
  # A library of its own, so that it follows the engine's -O3.
  add_library(less_optimised INTERFACE)
  target_compile_options(less_optimised INTERFACE -O1)
  target_link_libraries(bridge PRIVATE less_optimised)
  if(BUILD_TYPE STREQUAL sanitize)
    target_compile_options(bridge PRIVATE -gline-tables-only -fsanitize=address -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address)
  else()
    target_compile_options(bridge PRIVATE -g)
  endif()
endif()

set(ENGINE_ARCHIVE ${ENGINE}/build/libduckdb_engine.a)
set(ENGINE_LIBRARIES ${ENGINE_ARCHIVE} pthread dl m)
set(PATCHED $<TARGET_OBJECTS:patched>)
if(LTO)
  # Link-time optimisation takes as long as compiling, so it is done once, into an object that all the links share.
  set(OPTIMISED ${CMAKE_BINARY_DIR}/engine.o)
  list(TRANSFORM COLD_CODE_OPTIONS PREPEND -Wl,-mllvm,)
  add_custom_command(OUTPUT ${OPTIMISED}
                     COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -fuse-ld=lld -O3 ${LTO} ${COLD_CODE_OPTIONS}
                             -Wl,--thinlto-jobs=all,--thinlto-cache-dir=${ENGINE}/lto,--undefined-glob=duckdb_*
                             ${PATCHED} ${ENGINE_ARCHIVE} -o ${OPTIMISED}
                     DEPENDS patched ${PATCHED} ${ENGINE_ARCHIVE}
                     COMMENT "Optimising the engine at link time. This takes 15 to 30 minutes on two cores."
                     COMMAND_EXPAND_LISTS VERBATIM)
  set(PATCHED ${OPTIMISED})
endif()
set(FORK ${PATCHED} $<TARGET_OBJECTS:bridge> $<TARGET_OBJECTS:linked_extensions>)

# `main` is in the Rust library.
add_executable(shell ${FORK} $<TARGET_OBJECTS:shell_engine>)
target_link_libraries(shell PRIVATE ${RUST_LIBRARIES}/libmerganser_shell.a ${ENGINE_LIBRARIES})
set_target_properties(shell PROPERTIES OUTPUT_NAME duckdb)
if(BUILD_TYPE STREQUAL release)
  # The shell owns its process, so jemalloc can serve all of it, not only DuckDB's `Allocator`.
  foreach(function malloc calloc realloc free posix_memalign aligned_alloc memalign valloc pvalloc malloc_usable_size)
    target_link_options(shell PRIVATE LINKER:--defsym=${function}=_rjem_${function}
                                      LINKER:--export-dynamic-symbol=${function})
  endforeach()
endif()

add_library(library SHARED ${FORK})
target_link_libraries(library PRIVATE ${RUST_LIBRARIES}/libmerganser_bridge.a ${ENGINE_LIBRARIES})
target_link_options(library PRIVATE LINKER:--undefined-glob=duckdb_* LINKER:-Bsymbolic
                                    LINKER:--version-script=${CMAKE_SOURCE_DIR}/entry/library.map)
set_target_properties(library PROPERTIES OUTPUT_NAME duckdb LINK_DEPENDS ${CMAKE_SOURCE_DIR}/entry/library.map)
configure_file(${DUCKDB_SOURCE}/src/include/duckdb.h duckdb.h COPYONLY)
configure_file(${DUCKDB_SOURCE}/src/include/duckdb_v2.h duckdb_v2.h COPYONLY)

install(TARGETS shell library RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(FILES ${CMAKE_BINARY_DIR}/duckdb.h ${CMAKE_BINARY_DIR}/duckdb_v2.h DESTINATION include)

# The official shell exports no symbols, so the extension carries the parts of DuckDB that it calls.
add_library(extension MODULE ${OPTIMISED} $<TARGET_OBJECTS:bridge>)
target_link_libraries(extension PRIVATE ${RUST_LIBRARIES}/libmerganser_bridge.a ${ENGINE_LIBRARIES})
target_link_options(extension PRIVATE LINKER:--strip-all
                                      LINKER:--version-script=${CMAKE_SOURCE_DIR}/entry/extension.map)
set_target_properties(extension PROPERTIES LINK_DEPENDS ${CMAKE_SOURCE_DIR}/entry/extension.map)
add_custom_command(TARGET extension POST_BUILD
                   COMMAND ${CMAKE_SOURCE_DIR}/../scripts/package-extension $<TARGET_FILE:extension> repository
                           ${DUCKDB_VERSION} ${PLATFORM}
                   COMMAND ln -f repository/v${DUCKDB_VERSION}/${PLATFORM}/aggjoin.duckdb_extension .
                   VERBATIM)
