# A project outside the tree, which `check` builds against an installed gradwire.
cmake_minimum_required(VERSION 3.25)
project(package-check LANGUAGES CXX)

find_package(gradwire 0.1 REQUIRED)
add_executable(own_program own_program.cpp)
target_link_libraries(own_program PRIVATE gradwire::core)
add_subdirectory("${EXAMPLE}" example)
