cmake_minimum_required(VERSION 3.25)
project(gradwire VERSION 0.1.0 LANGUAGES CXX)

option(GRADWIRE_DESKTOP "Build gradwire-desktop, which needs Qt 6 and QCustomPlot" ON)
option(GRADWIRE_TESTS "Build the tests, which need Qt Test" ON)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
# Only the backends' loops gain from -O3; elsewhere it just slows the build.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Designated initializers leave out the fields whose defaults are wanted.
add_compile_options(-Wall -Wextra -Wconversion -Werror -Wno-missing-field-initializers)
# A fused multiply-add rounds once, so letting the compiler choose them would make bits differ between kernels.
add_compile_options(-ffp-contract=off -fno-semantic-interposition)

add_subdirectory(core)
if(GRADWIRE_DESKTOP)
    find_package(Qt6 REQUIRED COMPONENTS Widgets Svg PrintSupport)
    find_package(QCustomPlotQt6 REQUIRED)
    add_subdirectory(widgets)
endif()
add_subdirectory(app)
if(GRADWIRE_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
