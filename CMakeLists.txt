cmake_minimum_required(VERSION 4.4)
project(linerate VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Test, judge and report on the interconnect of a GPU cluster")

set(oldest_GNU 16)
set(oldest_Clang 22)
foreach(language C CXX)
  set(compiler CMAKE_${language}_COMPILER)
  if(${compiler}_VERSION VERSION_LESS "${oldest_${${compiler}_ID}}")
    message(FATAL_ERROR "linerate needs GCC ${oldest_GNU} or Clang ${oldest_Clang}, but ${${compiler}} "
                        "is version ${${compiler}_VERSION}. Set CC and CXX, and use a new build directory")
  endif()
endforeach()

option(LINERATE_PROBE "Build linerate-probe, which needs MPI" ON)
option(LINERATE_TESTS "Build the unit tests" OFF)
option(LINERATE_WERROR "Make warnings in src/ and probe/ errors" OFF)
option(LINERATE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(LINERATE_FUZZ "Build the libFuzzer targets, which need Clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE -O2)
set(CMAKE_CXX_FLAGS_RELEASE -O2)
set(CMAKE_C_STANDARD 23)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(warnings -Wall -Wextra $<$<BOOL:${LINERATE_WERROR}>:-Werror>)
if(LINERATE_SANITIZE OR LINERATE_FUZZ)
  # Clang's check of function types would reject GLib's casts of callbacks.
  set(instrument -fsanitize=address,undefined -fno-sanitize-recover=all -g
                 $<$<BOOL:${LINERATE_FUZZ}>:-fsanitize=fuzzer-no-link>
                 $<$<BOOL:${LINERATE_FUZZ}>:-fno-sanitize=function>)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET
                  sqlite3 gio-unix-2.0>=2.68 jansson>=2.14 yaml-0.1 tomlplusplus libarchive libisal
                  nettle)
# Only their headers: kube/curl.c and compat/rccl/database.c load the libraries.
pkg_check_modules(loaded REQUIRED libcurl libpq)

include(cmake/Page.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c src/*.cpp)
file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
list(REMOVE_ITEM sources ${cli_sources})

add_library(core STATIC ${sources})
target_include_directories(core PUBLIC src ${loaded_INCLUDE_DIRS})
target_compile_definitions(core PUBLIC _GNU_SOURCE LR_VERSION="${PROJECT_VERSION}")
target_compile_options(core PRIVATE ${warnings} PUBLIC ${instrument})
target_link_options(core PUBLIC ${instrument} -Wl,--as-needed)
# At start-up, libstdc++ and SQLite look up thousands of their own symbols in every library before
# them, so they come first.
target_link_libraries(core PUBLIC stdc++ PkgConfig::libraries m ${CMAKE_DL_LIBS})

add_executable(linerate ${cli_sources})
target_compile_options(linerate PRIVATE ${warnings})
target_link_libraries(linerate PRIVATE core)

if(LINERATE_PROBE)
  find_package(MPI COMPONENTS C)
  if(NOT MPI_C_FOUND)
    message(FATAL_ERROR "linerate-probe needs MPI: install it, or pass -DLINERATE_PROBE=OFF")
  endif()
  file(GLOB probe_sources CONFIGURE_DEPENDS probe/*.c)
  add_executable(linerate-probe ${probe_sources} src/model/fabric/pair_schedule.c)
  target_include_directories(linerate-probe PRIVATE src)
  target_compile_definitions(linerate-probe PRIVATE _GNU_SOURCE LR_VERSION="${PROJECT_VERSION}")
  target_compile_options(linerate-probe PRIVATE ${warnings})
  target_link_libraries(linerate-probe PRIVATE MPI::MPI_C m)
endif()

include(cmake/Install.cmake)

enable_testing()
add_subdirectory(tests)
