# Three libraries and their fronts. docs/architecture.md has the picture.
file(GLOB model_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/models/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${model_files})
foreach(file IN LISTS model_files)
  cmake_path(GET file STEM name)
  file(READ ${file} snapshot)
  string(APPEND models "Model{\"${name}\", R\"json(${snapshot})json\"},\n")
endforeach()
file(CONFIGURE OUTPUT models.inc CONTENT "@models@" @ONLY)
file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

# What all code inside the project compiles with.
add_library(tilebind_internal INTERFACE)
target_include_directories(tilebind_internal INTERFACE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(tilebind_internal INTERFACE TILEBIND_VERSION="${PROJECT_VERSION}"
                                                       TILEBIND_LIBDIR_FROM_BINDIR="${libdir_from_bindir}")
target_link_libraries(tilebind_internal INTERFACE PkgConfig::HWLOC nlohmann_json::nlohmann_json Threads::Threads
                                                  ${CMAKE_DL_LIBS})
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(gettid unistd.h TILEBIND_HAS_GETTID)
if(NOT TILEBIND_HAS_GETTID)
  target_compile_options(tilebind_internal INTERFACE "SHELL:-include ${CMAKE_CURRENT_SOURCE_DIR}/core/base/old_glibc.h")
endif()

# Loading fmt's shared library, and with it C++'s, would take a third of a launch. So a release has fmt's code in its
# own few units, and a developer's build compiles it once. Under the sanitizers the time of a launch does not count.
if(TILEBIND_SANITIZE)
  target_link_libraries(tilebind_internal INTERFACE fmt::fmt)
elseif(TILEBIND_UNITY)
  target_link_libraries(tilebind_internal INTERFACE fmt::fmt-header-only)
else()
  add_library(tilebind_fmt STATIC ${PROJECT_SOURCE_DIR}/cmake/fmt_once.cpp)
  target_include_directories(tilebind_fmt PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_options(tilebind_fmt PRIVATE -ffunction-sections -fdata-sections)
  target_link_libraries(tilebind_internal INTERFACE tilebind_fmt)
endif()

# Gives a target every source file in these folders. Only what the public headers declare is visible outside.
function(tilebind_sources target)
  target_link_libraries(${target} PUBLIC tilebind_internal)
  target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections -fno-semantic-interposition)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                                             UNITY_BUILD ${TILEBIND_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    target_sources(${target} PRIVATE ${sources})
    if(TILEBIND_LARGE_UNITS)
      set(group ${target})
    else()
      cmake_path(GET folder FILENAME group)
    endif()
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  if(NOT TILEBIND_UNITY)
    target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <functional> <map> <memory> <optional> <set> <span>
                                                <string> <vector> <fmt/format.h> <fmt/ranges.h>)
  endif()
endfunction()

# A library finds the headers of its own folders and of the libraries that it uses, and no others. It is also linked
# once by itself, which fails if it calls into a library that it does not use.
function(tilebind_library name uses)
  add_library(tilebind_${name} STATIC)
  list(TRANSFORM ARGN PREPEND ${name}/)
  tilebind_sources(tilebind_${name} ${ARGN})
  target_include_directories(tilebind_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  target_link_libraries(tilebind_${name} PUBLIC ${uses})
  if(TILEBIND_TESTS AND NOT TILEBIND_SANITIZE)
    add_library(tilebind_${name}_alone MODULE $<TARGET_OBJECTS:tilebind_${name}>)
    target_link_libraries(tilebind_${name}_alone PRIVATE ${uses})
    target_link_options(tilebind_${name}_alone PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

tilebind_library(core tilebind_internal base node probe view options place plan)
tilebind_library(bind tilebind_core launchers programs decide observe gather apply choice plugin)
tilebind_library(inspect tilebind_bind audit script simulators predict running health live tune)
target_link_libraries(tilebind_core PRIVATE CLI11::CLI11)

# Code that a launch runs once costs what it takes to page in, so it is compiled for size.
set(for_size $<$<CONFIG:Release>:-Os>)
target_compile_options(tilebind_bind PRIVATE ${for_size})
target_compile_options(tilebind_inspect PRIVATE ${for_size})

add_library(tilebind_fronts INTERFACE)
target_include_directories(tilebind_fronts INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/fronts)
target_link_libraries(tilebind_fronts INTERFACE tilebind_inspect)

function(tilebind_shared_library target exports)
  add_library(${target} SHARED)
  target_link_libraries(${target} PRIVATE tilebind_inspect)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports},--gc-sections)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

# C++ structs grow, so each minor release has its own soname and symbol version, and old programs keep their library.
set(cxx_abi ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
configure_file(${PROJECT_SOURCE_DIR}/cmake/cxx_exports.map.in cxx_exports.map @ONLY)
tilebind_shared_library(tilebind_cxx ${CMAKE_CURRENT_BINARY_DIR}/cxx_exports.map)
target_sources(tilebind_cxx PRIVATE $<TARGET_OBJECTS:tilebind_core> $<TARGET_OBJECTS:tilebind_bind>
                                    $<TARGET_OBJECTS:tilebind_inspect>)
set_target_properties(tilebind_cxx PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${cxx_abi})

# The C library never changes its soname. The name without a number belongs to the linker script below.
tilebind_shared_library(tilebind ${CMAKE_CURRENT_SOURCE_DIR}/fronts/c_api/exports.map)
add_library(tilebind_c_api OBJECT)
tilebind_sources(tilebind_c_api fronts/c_api)
target_link_libraries(tilebind_c_api PUBLIC tilebind_fronts)
# exports.map says which of its functions are visible.
set_target_properties(tilebind_c_api PROPERTIES CXX_VISIBILITY_PRESET default)
target_link_libraries(tilebind PRIVATE tilebind_c_api)
set_target_properties(tilebind PROPERTIES SUFFIX .so.1)

# -ltilebind serves both languages, and a program that calls no C++ function does not come to need that library.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/libtilebind.so CONTENT "/* GNU ld script */
INPUT($<TARGET_SONAME_FILE_NAME:tilebind> AS_NEEDED($<TARGET_SONAME_FILE_NAME:tilebind_cxx>))
")
add_library(tilebind::tilebind ALIAS tilebind)
target_include_directories(tilebind PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(tilebind PUBLIC cxx_std_17)
target_link_directories(tilebind INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_LIBDIR}>)
target_link_libraries(tilebind INTERFACE $<BUILD_INTERFACE:tilebind_cxx> $<INSTALL_INTERFACE:-ltilebind>)
add_dependencies(tilebind tilebind_cxx)

# For C and Fortran. It names the library's file, since the target above would bring the C++ library along.
add_library(tilebind_c INTERFACE)
add_library(tilebind::c ALIAS tilebind_c)
set_target_properties(tilebind_c PROPERTIES EXPORT_NAME c)
target_include_directories(tilebind_c INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(tilebind_c INTERFACE $<TARGET_FILE:tilebind::tilebind>)
add_dependencies(tilebind_c tilebind)

add_executable(tilebind_cli)
tilebind_sources(tilebind_cli fronts/show fronts/cli)
target_compile_options(tilebind_cli PRIVATE ${for_size})
target_link_libraries(tilebind_cli PRIVATE tilebind_fronts)
set_target_properties(tilebind_cli PROPERTIES OUTPUT_NAME tilebind RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_options(tilebind_cli PRIVATE LINKER:--gc-sections,--as-needed)

# Loading the shared C++ library would take a third of a launch.
include(CheckLinkerFlag)
check_linker_flag(CXX "-static-libstdc++;-static-libgcc" TILEBIND_STATIC_RUNTIME)
if(TILEBIND_STATIC_RUNTIME AND NOT TILEBIND_SANITIZE)
  target_link_options(tilebind_cli PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
endif()

if(DPCPP_FOUND)
  add_library(tilebind_sycl MODULE fronts/sycl_module/module.cpp)
  target_include_directories(tilebind_sycl PRIVATE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/inspect)
  target_link_libraries(tilebind_sycl PRIVATE DPCPP::host nlohmann_json::nlohmann_json)
  # Several of the aspects that dpctl reports are deprecated.
  target_compile_options(tilebind_sycl PRIVATE -Wno-deprecated-declarations)
  set_target_properties(tilebind_sycl PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
