# The Python package. Its folder is laid out like an installation, with bin/, lib/ and share/.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS app/python/*.cpp)
nanobind_add_module(gradwire_python NOMINSIZE NB_SUPPRESS_WARNINGS ${binding_sources})
target_link_libraries(gradwire_python PRIVATE gradwire_core)
target_compile_options(nanobind-static PRIVATE -w)
compile_by_folder(gradwire_python)
# A plugin must find the catalog that the bindings use, so they are as visible as the core, and more than nanobind.
target_compile_options(gradwire_python PRIVATE -Wno-attributes)
set(package "${PROJECT_BINARY_DIR}/python/gradwire")
set_target_properties(gradwire_python PROPERTIES
    OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package}" CXX_VISIBILITY_PRESET default INSTALL_RPATH_USE_LINK_PATH ON)
# With a RUNPATH, conda's Python would get the system's libstdc++, which is too old for a PyTorch imported later.
target_link_options(gradwire_python PRIVATE LINKER:--disable-new-dtags)
add_dependencies(gradwire_python gradwire)

if(SKBUILD)
    install(TARGETS gradwire_python LIBRARY DESTINATION . COMPONENT gradwire-python)
    install(FILES python/gradwire_record.py DESTINATION "${SKBUILD_PLATLIB_DIR}" COMPONENT gradwire-python)
    # The bundled experiments' data goes along where this machine has it.
    file(GLOB images /usr/share/datasets/fashion-mnist/*)
    file(GLOB words /usr/share/wordnet/data.*)
    install(FILES ${images} DESTINATION share/gradwire/data/fashion-mnist COMPONENT gradwire-python)
    install(FILES ${words} DESTINATION share/gradwire/data/wordnet COMPONENT gradwire-python)
    foreach(name dataset-fashion-mnist wordnet-base)
        install(FILES /usr/share/doc/${name}/copyright DESTINATION share/doc/${name} COMPONENT gradwire-python OPTIONAL)
    endforeach()
else() # PYTHONPATH=build/python then has the package.
    file(MAKE_DIRECTORY "${package}")
    file(GLOB linked CONFIGURE_DEPENDS python/gradwire/*.py python/gradwire/*.pyi)
    foreach(path IN LISTS linked ITEMS "${PROJECT_BINARY_DIR}/bin" "${PROJECT_BINARY_DIR}/lib" "${PROJECT_BINARY_DIR}/share")
        cmake_path(GET path FILENAME name)
        file(CREATE_LINK "${path}" "${package}/${name}" SYMBOLIC)
    endforeach()
    file(CREATE_LINK "${PROJECT_SOURCE_DIR}/python/gradwire_record.py" "${package}/../gradwire_record.py" SYMBOLIC)
endif()
