find_package(CLI11 REQUIRED)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(gradwire ${cli_sources})
target_link_libraries(gradwire PRIVATE gradwire_core CLI11::CLI11)
