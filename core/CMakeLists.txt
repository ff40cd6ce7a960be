file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB_RECURSE digested CONFIGURE_DEPENDS *.cpp *.h ../gpu/*.cpp ../gpu/*.h ../gpu/*.cu ../gpu/*.cuh)

# A backend's module has its own copy, so that the program can tell whether the two were built together.
set(version_source "${CMAKE_CURRENT_BINARY_DIR}/version.cpp")
add_custom_command(
    OUTPUT "${version_source}" "${CMAKE_CURRENT_BINARY_DIR}/plugin_stamp.cpp"
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DRELEASE=${PROJECT_VERSION}"
            "-DCOMPILER=${CMAKE_CXX_COMPILER_ID}-${CMAKE_CXX_COMPILER_VERSION}" "-DOUTPUT=${version_source}"
            -P "${PROJECT_SOURCE_DIR}/cmake/write_version.cmake"
    DEPENDS ${digested} "${PROJECT_SOURCE_DIR}/cmake/write_version.cmake"
    VERBATIM)
add_library(gradwire_version STATIC "${version_source}")
target_link_libraries(gradwire_version PRIVATE gradwire_headers)
set_target_properties(gradwire_version PROPERTIES CXX_VISIBILITY_PRESET hidden)

if(NOT GRADWIRE_CPU)
    list(FILTER sources EXCLUDE REGEX "/backend/cpu/|/core/analysis/lessons/")
    set_source_files_properties(backend/choice.cpp PROPERTIES COMPILE_DEFINITIONS GRADWIRE_WITHOUT_CPU)
endif()
if(NOT GRADWIRE_SPEECH)
    list(FILTER sources EXCLUDE REGEX "/core/data/speech/")
    set_source_files_properties(data/speech.cpp PROPERTIES COMPILE_DEFINITIONS GRADWIRE_WITHOUT_SPEECH)
endif()

if(NOT GRADWIRE_NPZ)
    set_source_files_properties(data/formats/npz.cpp PROPERTIES COMPILE_DEFINITIONS GRADWIRE_WITHOUT_ZIP)
endif()

# Plugins know these headers by names that do not follow the folders.
foreach(header codec.h host_codec.h)
    file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/include/core/codec/${header}"
        CONTENT "#include \"core/methods/codecs/${header}\"\n")
endforeach()
target_include_directories(gradwire_headers INTERFACE "${PROJECT_BINARY_DIR}/include")

# Methods register themselves, so nothing refers to their files, and a static library would lose them.
add_library(gradwire_core OBJECT ${sources})
target_link_libraries(gradwire_core
    PUBLIC gradwire_headers gradwire_formatting gradwire_version
    PRIVATE gradwire_plumbing)
compile_by_folder(gradwire_core)
# GCC objects to its private types wherever it is included.
set_source_files_properties(backend/cpu/onednn.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The same code for the tests and for other people's programs. gradwire's own programs hold it themselves.
add_library(gradwire_library SHARED)
target_link_libraries(gradwire_library PRIVATE gradwire_core)
target_link_libraries(gradwire_library INTERFACE
    "$<BUILD_INTERFACE:gradwire_headers;gradwire_formatting;gradwire_version>")
target_link_options(gradwire_library PRIVATE "LINKER:--no-undefined")
set_target_properties(gradwire_library PROPERTIES
    OUTPUT_NAME gradwire LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

if(GRADWIRE_CPU)
    target_link_libraries(gradwire_core PRIVATE hwy::hwy OpenMP::OpenMP_CXX "${DNNL_LIBRARY}" gradwire_lapack)
    # The kernels come in AVX-512, AVX2, NEON and a portable form. Scalable vectors have no size to keep in a lambda.
    file(GLOB kernel_sources CONFIGURE_DEPENDS backend/cpu/*_ops.cpp)
    set_source_files_properties(${kernel_sources} PROPERTIES
        COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math"
        COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR)")
endif()
