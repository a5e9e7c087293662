find_path(SLURM_INCLUDE_DIR slurm/spank.h)
if(NOT SLURM_INCLUDE_DIR)
  message(STATUS "There is no slurm/spank.h, so the Slurm plugin is left out; SLURM_INCLUDE_DIR names its folder")
  return()
endif()

# It holds its own copy of the library, so that Slurm's daemons need no library path and a site copies one file.
add_library(tilebind_spank MODULE tilebind_spank.c)
target_include_directories(tilebind_spank SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
target_link_libraries(tilebind_spank PRIVATE tilebind_c_api)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(tilebind_spank PRIVATE LINKER:--version-script=${exports},--gc-sections,--as-needed)
if(TILEBIND_STATIC_RUNTIME AND NOT TILEBIND_SANITIZE)
  target_link_options(tilebind_spank PRIVATE -static-libstdc++)
endif()
set_target_properties(tilebind_spank PROPERTIES PREFIX "" LINK_DEPENDS ${exports} INSTALL_RPATH_USE_LINK_PATH ON
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS tilebind_spank LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
