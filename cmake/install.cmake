# The programs find lib/gradwire and share/gradwire beside their bin/, so these folders' names are fixed. Each component
# is the Debian package of that name.
include(CMakePackageConfigHelpers)

foreach(target gradwire gradwire-desktop gradwire-cuda gradwire-mpi)
    if(TARGET ${target})
        install(TARGETS ${target}
            RUNTIME DESTINATION bin COMPONENT ${target}
            LIBRARY DESTINATION lib/gradwire COMPONENT ${target})
        # The serial OpenBLAS and the CUDA libraries lie outside the loader's own folders.
        set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    endif()
endforeach()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME gradwire)
install(DIRECTORY experiments resources/lessons examples DESTINATION share/gradwire USE_SOURCE_PERMISSIONS
    PATTERN build EXCLUDE PATTERN __pycache__ EXCLUDE)
install(FILES python/gradwire_record.py DESTINATION share/gradwire/python)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/gradwire)
install(DIRECTORY docs DESTINATION share/doc/gradwire)
install(FILES tests/stand_in/README.md DESTINATION share/doc/gradwire/tests/stand_in) # The manual links to it.
install(FILES packaging/gradwire.1 DESTINATION share/man/man1)

if(GRADWIRE_DESKTOP)
    set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME gradwire-desktop)
    install(DIRECTORY "${PROJECT_BINARY_DIR}/share/gradwire/web" DESTINATION share/gradwire)
    install(FILES packaging/gradwire.desktop DESTINATION share/applications)
    install(FILES packaging/gradwire.svg DESTINATION share/icons/hicolor/scalable/apps)
    install(FILES packaging/gradwire-desktop.1 DESTINATION share/man/man1)
endif()

# The CMake package.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME gradwire-dev)
set_target_properties(gradwire_library PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS gradwire_library gradwire_version LIBRARY DESTINATION lib ARCHIVE DESTINATION lib/gradwire)
install(DIRECTORY core "${PROJECT_BINARY_DIR}/include/core"
    DESTINATION include/gradwire FILES_MATCHING PATTERN "*.h" PATTERN cpu EXCLUDE)
write_basic_package_version_file(gradwire-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/gradwire-config.cmake "${PROJECT_BINARY_DIR}/gradwire-config-version.cmake"
    "${PROJECT_BINARY_DIR}/core/plugin_stamp.cpp" DESTINATION lib/cmake/gradwire)
