# A project of its own, which finds an installed tilebind:
#   cmake -B build -DCMAKE_CXX_COMPILER=icpx -DCMAKE_PREFIX_PATH=/opt/tilebind && cmake --build build
cmake_minimum_required(VERSION 3.25)
project(solver_sycl CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(MPI_CXX_SKIP_MPICXX ON)

find_package(tilebind 0.3 REQUIRED)
find_package(MPI REQUIRED)

add_library(solver solver.cpp)
target_include_directories(solver PUBLIC .)
target_compile_options(solver PUBLIC -fsycl)
target_link_options(solver PUBLIC -fsycl)
target_link_libraries(solver PUBLIC MPI::MPI_CXX PRIVATE tilebind::tilebind)

add_executable(app app.cpp)
target_link_libraries(app PRIVATE solver)
