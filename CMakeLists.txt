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

# Each header in core/criteria/ is one criterion, whose struct has the file's name in CamelCase.
file(GLOB criteria CONFIGURE_DEPENDS core/criteria/*.hpp)
foreach(header ${criteria})
  get_filename_component(name ${header} NAME_WE)
  string(REPLACE "_" ";" words ${name})
  set(type "")
  foreach(word ${words})
    string(SUBSTRING ${word} 0 1 initial)
    string(SUBSTRING ${word} 1 -1 rest)
    string(TOUPPER ${initial} initial)
    string(APPEND type ${initial}${rest})
  endforeach()
  list(APPEND criterion_types ${type})
  string(APPEND criterion_includes "#include \"criteria/${name}.hpp\"\n")
  string(APPEND criterion_names "{\"${name}\", ${type}()}, ")
endforeach()
list(JOIN criterion_types ", " criterion_types)
configure_file(core/split/any_criterion.hpp.in generated/any_criterion.hpp @ONLY)

file(GLOB sources CONFIGURE_DEPENDS core/*/*.cpp)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${keep_symbols} ${sources})
target_include_directories(_core PRIVATE core ${CMAKE_CURRENT_BINARY_DIR}/generated)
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
