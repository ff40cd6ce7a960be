find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
# oneDNN's own CMake package demands OpenCL's headers, which its CPU engine does not need.
find_library(DNNL_LIBRARY dnnl REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.h)

set(version_source "${CMAKE_CURRENT_BINARY_DIR}/version.cpp")
add_custom_command(
    OUTPUT "${version_source}"
    COMMAND "${CMAKE_COMMAND}" "-DCORE=${CMAKE_CURRENT_SOURCE_DIR}" "-DRELEASE=${PROJECT_VERSION}"
            "-DCOMPILER=${CMAKE_CXX_COMPILER_ID}-${CMAKE_CXX_COMPILER_VERSION}" "-DOUTPUT=${version_source}"
            -P "${PROJECT_SOURCE_DIR}/cmake/write_version.cmake"
    DEPENDS ${sources} ${headers} "${PROJECT_SOURCE_DIR}/cmake/write_version.cmake"
    VERBATIM)

# Methods register themselves, so nothing refers to their files, and a static library would lose them.
add_library(gradwire_core OBJECT ${sources} "${version_source}")
target_include_directories(gradwire_core PUBLIC "${PROJECT_SOURCE_DIR}")
target_include_directories(gradwire_core SYSTEM PUBLIC "${RANDOM123_INCLUDE_DIR}")
target_compile_definitions(gradwire_core PUBLIC R123_USE_SSE=0 R123_USE_AES_NI=0)
target_link_libraries(gradwire_core
    PUBLIC fmt::fmt
    PRIVATE hwy::hwy nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX SQLite::SQLite3 tomlplusplus::tomlplusplus
            ZLIB::ZLIB "${DNNL_LIBRARY}" "${XXHASH_LIBRARY}")

# The kernels come in AVX-512, AVX2, NEON and a portable form. Scalable vectors have no size to keep in a lambda.
file(GLOB kernel_sources CONFIGURE_DEPENDS backend/cpu/*_ops.cpp)
set_source_files_properties(${kernel_sources} PROPERTIES
    COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math"
    COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR)")
