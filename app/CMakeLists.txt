file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(gradwire ${cli_sources})
target_link_libraries(gradwire PRIVATE gradwire_core gradwire_cli11)
compile_by_folder(gradwire)
set_target_properties(gradwire PROPERTIES ENABLE_EXPORTS ON) # Plugins call the core in the program that loads them.
foreach(module gradwire-cuda gradwire-mpi)
    if(TARGET ${module})
        add_dependencies(gradwire ${module})
    endif()
endforeach()

if(GRADWIRE_DESKTOP)
    # The window is a library of its own, so that tests can drive it.
    file(GLOB_RECURSE window_sources CONFIGURE_DEPENDS desktop/*.cpp desktop/*.h)
    list(FILTER window_sources EXCLUDE REGEX /main.cpp)
    add_library(gradwire_window STATIC ${window_sources})
    set_target_properties(gradwire_window PROPERTIES AUTOMOC ON)
    target_link_libraries(gradwire_window PUBLIC gradwire_widgets)
    compile_by_folder(gradwire_window)

    add_executable(gradwire-desktop desktop/main.cpp)
    target_link_libraries(gradwire-desktop PRIVATE gradwire_window gradwire_core Qt6::Svg)
    set_target_properties(gradwire-desktop PROPERTIES ENABLE_EXPORTS ON)
endif()
