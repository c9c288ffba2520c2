cmake_minimum_required(VERSION 3.18)
project(splitwood LANGUAGES CXX)

option(SPLITWOOD_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
option(SPLITWOOD_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

if(SPLITWOOD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -g1 -O1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
  set(keep_symbols NOSTRIP)
endif()

file(GLOB sources CONFIGURE_DEPENDS core/*/*.cpp)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${keep_symbols} ${sources})
target_include_directories(_core PRIVATE core)
target_link_libraries(_core PRIVATE Threads::Threads)

if(NOT MSVC)
  # Fused multiply-add rounds differently, and would give Arm other trees than x86-64.
  # Nothing reads the floating-point flags, and keeping them exact stops loops from being vectorised.
  target_compile_options(_core PRIVATE -ffp-contract=off -fno-trapping-math -Wall -Wextra -Wpedantic -Wshadow)
  if(SPLITWOOD_WARNINGS_AS_ERRORS)
    target_compile_options(_core PRIVATE -Werror)
  endif()
endif()

install(TARGETS _core LIBRARY DESTINATION splitwood)
