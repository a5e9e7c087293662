# Finds Intel's SYCL runtime for host code, which any C++ compiler can build. Defines DPCPP::host.
# DPCPP_ROOT names the installation; else an active oneAPI, conda or Python environment is used.
find_program(DPCPP_COMPILER icpx HINTS ${DPCPP_ROOT}/bin)
if(DPCPP_COMPILER)
  cmake_path(GET DPCPP_COMPILER PARENT_PATH dpcpp_bin)
  set(dpcpp_hints ${dpcpp_bin}/../lib)
endif()
if(Python_EXECUTABLE)
  cmake_path(GET Python_EXECUTABLE PARENT_PATH python_bin)
  list(APPEND dpcpp_hints ${python_bin}/../lib)
endif()
string(REPLACE ":" ";" dpcpp_library_path "$ENV{LD_LIBRARY_PATH}")
find_library(DPCPP_LIBRARY NAMES sycl libsycl.so.9 libsycl.so.8
             HINTS ${dpcpp_hints} $ENV{CMPLR_ROOT}/lib $ENV{CONDA_PREFIX}/lib $ENV{VIRTUAL_ENV}/lib ${dpcpp_library_path})
if(DPCPP_LIBRARY)
  cmake_path(GET DPCPP_LIBRARY PARENT_PATH dpcpp_lib)
  find_path(DPCPP_INCLUDE_DIR sycl/ext/oneapi/experimental/composite_device.hpp HINTS ${dpcpp_lib}/../include NO_DEFAULT_PATH)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(DPCPP REQUIRED_VARS DPCPP_LIBRARY DPCPP_INCLUDE_DIR)
if(DPCPP_FOUND AND NOT TARGET DPCPP::host)
  add_library(DPCPP::host SHARED IMPORTED)
  # Searched last, since a conda prefix holds other versions of system headers too.
  set_target_properties(DPCPP::host PROPERTIES IMPORTED_LOCATION ${DPCPP_LIBRARY}
                        INTERFACE_COMPILE_OPTIONS "-idirafter${DPCPP_INCLUDE_DIR}"
                        INTERFACE_COMPILE_DEFINITIONS SYCL_DISABLE_FSYCL_SYCLHPP_WARNING)
endif()
