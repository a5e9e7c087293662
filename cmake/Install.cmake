include(CMakePackageConfigHelpers)

# An hwloc from a module or from Spack must still be found when the module is not loaded.
set_target_properties(tilebind tilebind_cxx tilebind_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS tilebind tilebind_c EXPORT tilebind)
install(TARGETS tilebind_cxx LIBRARY NAMELINK_SKIP)
install(FILES ${PROJECT_BINARY_DIR}/libtilebind.so TYPE LIB)
if(TILEBIND_PORTABLE)
  add_executable(tilebind_static packaging/static_front.cpp $<TARGET_OBJECTS:tilebind_cli>)
  # libstdc++ refers to the thread functions weakly, which would leave them out.
  target_link_libraries(tilebind_static PRIVATE tilebind_inspect -Wl,--whole-archive,-lpthread,--no-whole-archive)
  target_link_options(tilebind_static PRIVATE -static LINKER:--gc-sections,--wrap=main,--wrap=dlopen,--wrap=dlerror)
  set_target_properties(tilebind_static PROPERTIES OUTPUT_NAME tilebind RUNTIME_OUTPUT_DIRECTORY static)
  install(TARGETS tilebind_static)
  install(TARGETS tilebind_cli DESTINATION libexec)
else()
  install(TARGETS tilebind_cli)
endif()
if(TARGET tilebind_sycl)
  install(TARGETS tilebind_sycl LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
# As source, since a compiled Fortran module serves one compiler.
install(FILES fortran/tilebind.f90 fortran/tilebind_mpi.f90 TYPE INCLUDE)
# A plugin serves one release of its scheduler, so a site that has only a package builds its own.
install(FILES slurm/tilebind_spank.c flux/tilebind_flux.c DESTINATION ${CMAKE_INSTALL_DATADIR}/tilebind)
file(RELATIVE_PATH prefix_from_modules ${CMAKE_INSTALL_FULL_DATADIR}/modulefiles/tilebind ${CMAKE_INSTALL_PREFIX})
configure_file(packaging/modulefile.in modulefile @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/modulefile RENAME ${PROJECT_VERSION}
        DESTINATION ${CMAKE_INSTALL_DATADIR}/modulefiles/tilebind)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tilebind)
install(EXPORT tilebind NAMESPACE tilebind:: FILE tilebindTargets.cmake DESTINATION ${package_dir})
configure_package_config_file(cmake/tilebindConfig.cmake.in tilebindConfig.cmake INSTALL_DESTINATION ${package_dir}
                              PATH_VARS CMAKE_INSTALL_INCLUDEDIR NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(tilebindConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tilebindConfig.cmake ${PROJECT_BINARY_DIR}/tilebindConfigVersion.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH includedir_from_libdir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tilebind.pc.in tilebind.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tilebind.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR TGZ)
if(TILEBIND_PORTABLE)
  set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
endif()
set(CPACK_PACKAGE_CONTACT "The tilebind maintainers")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libhwloc15 (>= 2.9), libstdc++6")
set(CPACK_STRIP_FILES ON)
include(CPack)
