# find_package(gradwire) gives:
#   gradwire::core                       the library, for a program of your own
#   gradwire_add_plugin(NAME SOURCE...)  NAME.so, whose methods every command knows once GRADWIRE_PLUGINS names it
if(TARGET gradwire::core)
    return()
endif()
get_filename_component(gradwire_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

find_path(GRADWIRE_RANDOM123_DIR Random123/philox.h)
if(NOT GRADWIRE_RANDOM123_DIR)
    set(gradwire_FOUND FALSE)
    set(gradwire_NOT_FOUND_MESSAGE "gradwire's headers need Random123's (Debian: librandom123-dev).")
    return()
endif()

add_library(gradwire::headers INTERFACE IMPORTED)
target_include_directories(gradwire::headers INTERFACE "${gradwire_prefix}/include/gradwire" "${GRADWIRE_RANDOM123_DIR}")
target_compile_definitions(gradwire::headers INTERFACE R123_USE_SSE=0 R123_USE_AES_NI=0)
target_compile_features(gradwire::headers INTERFACE cxx_std_20)
target_compile_options(gradwire::headers INTERFACE -ffp-contract=off)

add_library(gradwire::core SHARED IMPORTED)
set_target_properties(gradwire::core PROPERTIES IMPORTED_LOCATION "${gradwire_prefix}/lib/libgradwire.so")
target_link_libraries(gradwire::core INTERFACE gradwire::headers "${gradwire_prefix}/lib/gradwire/libgradwire_version.a")

# A plugin links no core: it uses the one in the program that loads it.
function(gradwire_add_plugin name)
    add_library(${name} MODULE ${ARGN} "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin_stamp.cpp")
    target_link_libraries(${name} PRIVATE gradwire::headers)
    set_target_properties(${name} PROPERTIES PREFIX "")
endfunction()
