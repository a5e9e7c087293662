find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

file(GLOB suites CONFIGURE_DEPENDS cpp/*_test.cpp)
foreach(suite IN LISTS suites)
  cmake_path(GET suite STEM name)
  add_executable(${name} ${suite})
  # The decision and the search are not exported.
  target_link_libraries(${name} PRIVATE $<IF:$<IN_LIST:${name},decision_test$<SEMICOLON>search_test>,tilebind_inspect,tilebind::tilebind>
                                        GTest::gtest_main GTest::gmock rapidcheck)
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endforeach()

add_executable(c_api_test cpp/c_api_test.c)
target_link_libraries(c_api_test PRIVATE tilebind::tilebind)
add_test(NAME c_api COMMAND c_api_test)
foreach(name c_descriptors bind_unasked)
  add_executable(${name} rig/${name}.c)
  target_link_libraries(${name} PRIVATE tilebind::tilebind)
endforeach()

add_subdirectory(drivers)

if(DPCPP_FOUND)
  find_package(MPI REQUIRED COMPONENTS C)
  foreach(name sycl_probe sycl_choice sycl_orders)
    add_executable(${name} rig/${name}.cpp)
    target_compile_options(${name} PRIVATE -O0)
    target_link_libraries(${name} PRIVATE DPCPP::host)
  endforeach()
  foreach(name sycl_choice sycl_orders)
    set_target_properties(${name} PROPERTIES CXX_STANDARD 17)
    target_link_libraries(${name} PRIVATE tilebind::tilebind MPI::MPI_C nlohmann_json::nlohmann_json)
    target_compile_definitions(${name} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  endforeach()
endif()

if(NOT TILEBIND_SANITIZE)
  # Built by the fuzz preset; this gives editors and linters its flags.
  add_library(fuzz_flags OBJECT EXCLUDE_FROM_ALL fuzz/fuzz_parsers.cpp)
  target_link_libraries(fuzz_flags PRIVATE tilebind_inspect)
endif()
