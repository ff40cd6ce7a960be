option(GRADWIRE_BY_FOLDER "Compile each folder as one file: faster from scratch, slower after a small edit" ON)

# Most of a file's compile time goes into the headers that its neighbours include too. CMake leaves out the files
# that have options of their own.
function(compile_by_folder target)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ${GRADWIRE_BY_FOLDER} UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    foreach(source IN LISTS sources)
        cmake_path(GET source PARENT_PATH folder)
        cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
        string(MAKE_C_IDENTIFIER "${folder}" group)
        set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
    endforeach()
endfunction()
