add_executable(list_devices list_devices.c)
target_link_libraries(list_devices PRIVATE tilebind::c)

# Kernels need Intel's compiler, which is not the one that builds the rest.
find_package(MPI COMPONENTS C)
if(DPCPP_FOUND AND DPCPP_COMPILER AND MPI_FOUND)
  cmake_path(GET DPCPP_LIBRARY PARENT_PATH sycl_lib)
  list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE mpi_includes)
  foreach(name mpi_sycl solver_library)
    add_custom_command(
      OUTPUT ${name} DEPENDS ${name}.cpp tilebind DEPFILE ${name}.d
      COMMAND ${DPCPP_COMPILER} -fsycl -std=c++17 -O1 -Wall -Wextra $<$<BOOL:${TILEBIND_WERROR}>:-Werror>
              -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX -I${PROJECT_SOURCE_DIR}/include ${mpi_includes}
              -MD -MT ${name} -MF ${name}.d ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp -o ${name}
              -L${PROJECT_BINARY_DIR} -ltilebind ${MPI_C_LIBRARIES} -Wl,-rpath,${PROJECT_BINARY_DIR}:${sycl_lib}
              -Wl,--allow-shlib-undefined
      COMMAND_EXPAND_LISTS)
    add_custom_target(example_${name} ALL DEPENDS ${name})
  endforeach()
  # Never built: it gives editors and linters these files' flags.
  add_library(sycl_examples OBJECT EXCLUDE_FROM_ALL mpi_sycl.cpp solver_library.cpp solver_sycl/app.cpp
                                                     solver_sycl/solver.cpp)
  target_link_libraries(sycl_examples PRIVATE tilebind::tilebind DPCPP::host MPI::MPI_C)
  target_compile_definitions(sycl_examples PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
endif()
