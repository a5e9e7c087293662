file(GLOB model_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/models/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${model_files})
foreach(file IN LISTS model_files)
  cmake_path(GET file STEM name)
  file(READ ${file} snapshot)
  string(APPEND models "Model{\"${name}\", R\"json(${snapshot})json\"},\n")
endforeach()
file(CONFIGURE OUTPUT models.inc CONTENT "@models@" @ONLY)
file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

# What code inside the project compiles with. fmt is header-only so that the command loads no C++ library.
add_library(tilebind_internal INTERFACE)
target_include_directories(tilebind_internal INTERFACE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}
                                                       ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(tilebind_internal INTERFACE TILEBIND_VERSION="${PROJECT_VERSION}"
                                                       TILEBIND_LIBDIR_FROM_BINDIR="${libdir_from_bindir}")
target_link_libraries(tilebind_internal INTERFACE PkgConfig::HWLOC fmt::fmt-header-only nlohmann_json::nlohmann_json
                                                  Threads::Threads ${CMAKE_DL_LIBS})

# Each layer is compiled as one unit, since its files share headers that take longer to read than they do.
function(tilebind_layers target)
  target_link_libraries(${target} PRIVATE tilebind_internal)
  target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections -fno-semantic-interposition)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(layer IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
    target_sources(${target} PRIVATE ${sources})
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${layer})
  endforeach()
endfunction()

add_library(tilebind_core OBJECT)
tilebind_layers(tilebind_core base node probe view plan launch audit live)

add_library(tilebind SHARED)
add_library(tilebind::tilebind ALIAS tilebind)
tilebind_layers(tilebind c_api)
target_link_libraries(tilebind PRIVATE tilebind_core)
target_include_directories(tilebind PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(tilebind PUBLIC cxx_std_20)
target_link_options(tilebind PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/c_api/exports.map)
set_target_properties(tilebind PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/c_api/exports.map
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(tilebind_cli)
tilebind_layers(tilebind_cli show cli)
set_source_files_properties(cli/main.cpp PROPERTIES UNITY_GROUP main)
target_link_libraries(tilebind_cli PRIVATE tilebind_core CLI11::CLI11)
set_target_properties(tilebind_cli PROPERTIES OUTPUT_NAME tilebind RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_options(tilebind_cli PRIVATE LINKER:--gc-sections,--as-needed)

# Loading the shared C++ library would take a third of a launch.
include(CheckLinkerFlag)
check_linker_flag(CXX "-static-libstdc++;-static-libgcc" TILEBIND_STATIC_RUNTIME)
if(TILEBIND_STATIC_RUNTIME AND NOT TILEBIND_SANITIZE)
  target_link_options(tilebind_cli PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
endif()

if(DPCPP_FOUND)
  add_library(tilebind_sycl MODULE sycl_module/module.cpp)
  target_include_directories(tilebind_sycl PRIVATE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(tilebind_sycl PRIVATE DPCPP::host nlohmann_json::nlohmann_json)
  # Several of the aspects that dpctl reports are deprecated.
  target_compile_options(tilebind_sycl PRIVATE -Wno-deprecated-declarations)
  set_target_properties(tilebind_sycl PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
