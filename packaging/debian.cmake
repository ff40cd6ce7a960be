# For `cpack -G DEB`. dpkg-shlibdeps adds the libraries that each package's programs link.
set(CPACK_PACKAGE_CONTACT "The gradwire project" CACHE STRING "The packages' Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "workbench for training with compressed gradients")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/finish_debian.cmake")

function(describe_package name text)
    cmake_parse_arguments(PARSE_ARGV 2 given "" "DEPENDS;RECOMMENDS;SUGGESTS" "")
    string(TOUPPER ${name} component)
    set(CPACK_DEBIAN_${component}_PACKAGE_NAME ${name} PARENT_SCOPE)
    set(CPACK_DEBIAN_${component}_DESCRIPTION "${text}" PARENT_SCOPE)
    foreach(field DEPENDS RECOMMENDS SUGGESTS)
        set(CPACK_DEBIAN_${component}_PACKAGE_${field} "${given_${field}}" PARENT_SCOPE)
    endforeach()
endfunction()

set(same_build "gradwire (= ${PROJECT_VERSION})")
describe_package(gradwire
    "The headless command, the bundled experiments and the manual. It needs no Qt."
    DEPENDS "libopenblas0-serial, dataset-fashion-mnist"
    RECOMMENDS "wordnet-base, espeak-ng"
    SUGGESTS "gradwire-desktop, gradwire-mpi, gradwire-cuda")
describe_package(gradwire-desktop
    "The window with its lessons. It also draws figures and reports."
    DEPENDS "${same_build}, qt6-qpa-plugins, fonts-dejavu-core")
describe_package(gradwire-mpi "Workers and sweeps as MPI ranks." DEPENDS "${same_build}, openmpi-bin")
describe_package(gradwire-dev
    "The library, its headers and its CMake package, for plugins and programs."
    DEPENDS "${same_build}, librandom123-dev")
# NVIDIA's libraries may come from its apt repository or from its installer, so they cannot be required.
describe_package(gradwire-cuda
    "The backend for NVIDIA cards. It needs cuBLAS and cuSOLVER of CUDA 13."
    DEPENDS "${same_build}"
    RECOMMENDS "libcublas-13-0, libcusolver-13-0")
set(CPACK_DEBIAN_GRADWIRE-CUDA_PACKAGE_SHLIBDEPS OFF)
include(CPack)
