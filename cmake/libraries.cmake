# gradwire_headers: what every part needs. gradwire_formatting, gradwire_plumbing and gradwire_cli11: the small
# libraries, from the system's packages or from a carried folder. gradwire_lapack: for the CPU backend.
foreach(name headers formatting plumbing cli11 lapack)
    add_library(gradwire_${name} INTERFACE)
endforeach()
target_include_directories(gradwire_headers INTERFACE "${PROJECT_SOURCE_DIR}")
target_compile_definitions(gradwire_headers INTERFACE R123_USE_SSE=0 R123_USE_AES_NI=0)
find_package(Threads REQUIRED)
target_link_libraries(gradwire_plumbing INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

if(GRADWIRE_CARRIED)
    target_include_directories(gradwire_headers SYSTEM INTERFACE "${GRADWIRE_CARRIED}/include")
    target_compile_definitions(gradwire_formatting INTERFACE FMT_HEADER_ONLY)
    target_compile_definitions(gradwire_plumbing INTERFACE XXH_INLINE_ALL)
    foreach(name csv sodium sqlite3 utf8proc z)
        target_link_libraries(gradwire_plumbing INTERFACE "${GRADWIRE_CARRIED}/lib/lib${name}.a")
    endforeach()
else()
    find_package(CLI11 REQUIRED)
    find_package(fmt REQUIRED)
    find_package(nlohmann_json REQUIRED)
    find_package(SQLite3 REQUIRED)
    find_package(tomlplusplus REQUIRED)
    find_package(ZLIB REQUIRED)
    find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
    find_library(CSV_LIBRARY csv REQUIRED)
    find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
    find_library(XXHASH_LIBRARY xxhash REQUIRED)
    find_library(SODIUM_LIBRARY sodium REQUIRED)
    target_link_libraries(gradwire_plumbing INTERFACE "${SODIUM_LIBRARY}")
    target_include_directories(gradwire_headers SYSTEM INTERFACE "${RANDOM123_INCLUDE_DIR}")
    target_link_libraries(gradwire_formatting INTERFACE fmt::fmt)
    target_link_libraries(gradwire_plumbing INTERFACE
        nlohmann_json::nlohmann_json SQLite::SQLite3 tomlplusplus::tomlplusplus ZLIB::ZLIB "${XXHASH_LIBRARY}")
    target_link_libraries(gradwire_plumbing INTERFACE "${CSV_LIBRARY}" "${UTF8PROC_LIBRARY}")
    target_link_libraries(gradwire_cli11 INTERFACE CLI11::CLI11)
endif()

if(GRADWIRE_NPZ)
    find_library(ZIP_LIBRARY zip REQUIRED)  # Its CMake package demands programs that the library does not need.
    target_link_libraries(gradwire_plumbing INTERFACE "${ZIP_LIBRARY}")
endif()

if(GRADWIRE_SPEECH)
    find_library(SNDFILE_LIBRARY sndfile REQUIRED)
    find_library(SOXR_LIBRARY soxr REQUIRED)
    find_path(KISSFFT_INCLUDE_DIR kissfft/kissfft.hh REQUIRED) # Its C++ form is this one header.
    target_link_libraries(gradwire_plumbing INTERFACE "${SNDFILE_LIBRARY}" "${SOXR_LIBRARY}")
endif()

if(GRADWIRE_CPU)
    find_package(hwy REQUIRED)
    find_package(OpenMP REQUIRED)
    # oneDNN's own CMake package demands OpenCL's headers, which its CPU engine does not need.
    find_library(DNNL_LIBRARY dnnl REQUIRED)
    # The threaded builds start threads as they load, which would take signals and change the order of sums.
    find_library(OPENBLAS_LIBRARY openblas HINTS "/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-serial" REQUIRED)
    target_link_libraries(gradwire_lapack INTERFACE "${OPENBLAS_LIBRARY}")
endif()
