# Binaries that need glibc alone, and name no folder of the host that built them. scripts/portable.sh has the toolchain.
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "")
set(CMAKE_SKIP_INSTALL_RPATH ON)
# Both are tied to a version of what they load.
set(TILEBIND_SYCL OFF)
set(TILEBIND_SPANK OFF)
add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)
if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # It sees overruns in fmt 9's buffers that are none.
  add_compile_options(-Wno-array-bounds -Wno-stringop-overflow)
endif()
add_link_options(-static-libstdc++ LINKER:--exclude-libs,ALL,--as-needed)

set(TILEBIND_LICENCES "" CACHE PATH "A folder with the licences of the libraries that are linked in")
if(TILEBIND_LICENCES AND SKBUILD)
  install(DIRECTORY ${TILEBIND_LICENCES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
elseif(TILEBIND_LICENCES)
  install(DIRECTORY ${TILEBIND_LICENCES}/ DESTINATION share/doc/tilebind/licences)
endif()
