# clang-tidy spends most of its time in the standard library's and Qt's headers, so `./dev lint` gives it each folder
# as one file. Names in unnamed namespaces must therefore differ within a folder. These targets are never built; they
# only put the files into compile_commands.json.
set(lint_folder "${PROJECT_BINARY_DIR}/lint")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
    app/*.cpp core/*.cpp gpu/*.cpp gpu/*.cu mpi/*.cpp examples/*.cpp tests/*.cpp widgets/*.cpp)
if(NOT GRADWIRE_BINDINGS)
    list(FILTER sources EXCLUDE REGEX "^app/python/")
endif()
set(groups "")
set(lint_files "")
foreach(source IN LISTS sources)
    # Highway's kernels include themselves, and the analyzer follows no included .cu file.
    if(source MATCHES "^core/backend/cpu/.*_ops.cpp$|\\.cu$")
        string(APPEND lint_files "${PROJECT_SOURCE_DIR}/${source}\n")
        continue()
    endif()
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${folder}" group)
    string(MAKE_C_IDENTIFIER "${source}" name)
    list(APPEND groups ${group})
    string(APPEND text_of_${group}
        "#define main main_of_${name}\n#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n#undef main\n")
endforeach()

add_library(gradwire_lint OBJECT EXCLUDE_FROM_ALL)
add_library(gradwire_lint_stand_in OBJECT EXCLUDE_FROM_ALL)
list(REMOVE_DUPLICATES groups)
foreach(group IN LISTS groups)
    # The analyzer looks into included .cpp files only from a file of this name.
    set(file "${lint_folder}/UnifiedSource_${group}.cpp")
    file(CONFIGURE OUTPUT "${file}" CONTENT "${text_of_${group}}")
    string(PREPEND lint_files "${file}\n") # The tests take longest, and so start first.
    if(group MATCHES "^gpu|^tests_stand_in")
        target_sources(gradwire_lint_stand_in PRIVATE "${file}")
    else()
        target_sources(gradwire_lint PRIVATE "${file}")
    endif()
endforeach()
file(WRITE "${lint_folder}/files.txt" "${lint_files}")

target_link_libraries(gradwire_lint_stand_in PRIVATE stand_in_settings)
target_link_libraries(gradwire_lint PRIVATE
    gradwire_core gradwire_plumbing gradwire_cli11 gradwire_test_support gradwire_window stand_in_runtime
    OpenMP::OpenMP_CXX Qt6::Svg Qt6::PrintSupport QCustomPlotQt6::QCustomPlotQt6)
if(GRADWIRE_BINDINGS)
    target_link_libraries(gradwire_lint PRIVATE nanobind-static)
endif()
if(TARGET gradwire-mpi)
    target_link_libraries(gradwire_lint PRIVATE MPI::MPI_CXX)
endif()
find_package(Qt6 REQUIRED COMPONENTS Test)
get_property(suites DIRECTORY tests PROPERTY TESTS)
list(FILTER suites INCLUDE REGEX "_test$")
foreach(target IN LISTS suites)
    target_include_directories(gradwire_lint SYSTEM PRIVATE "$<TARGET_PROPERTY:${target},BINARY_DIR>/${target}_autogen/include")
endforeach()
target_compile_definitions(gradwire_lint PRIVATE  GRADWIRE_STAND_INS="" QCUSTOMPLOT_USE_LIBRARY)
