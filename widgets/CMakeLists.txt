file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(gradwire_widgets STATIC ${sources})
target_include_directories(gradwire_widgets PUBLIC $<TARGET_PROPERTY:gradwire_core,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(gradwire_widgets PUBLIC $<TARGET_PROPERTY:gradwire_core,INTERFACE_COMPILE_DEFINITIONS>
                           PRIVATE QCUSTOMPLOT_USE_LIBRARY)
target_link_libraries(gradwire_widgets PUBLIC Qt6::Widgets PRIVATE Qt6::Svg Qt6::PrintSupport QCustomPlotQt6::QCustomPlotQt6)
compile_by_folder(gradwire_widgets)

# What a report embeds. Debian has dygraphs as libjs-dygraphs.
find_path(DYGRAPHS_FOLDER dygraph.min.js PATHS /usr/share/javascript/dygraphs REQUIRED)
find_file(DYGRAPHS_LICENCE NAMES copyright LICENSE.txt PATHS /usr/share/doc/libjs-dygraphs "${DYGRAPHS_FOLDER}/.." NO_DEFAULT_PATH REQUIRED)
set(web_folder "${PROJECT_BINARY_DIR}/share/gradwire/web")
foreach(file "${DYGRAPHS_FOLDER}/dygraph.min.js" "${DYGRAPHS_FOLDER}/dygraph.min.css"
        "${PROJECT_SOURCE_DIR}/resources/web/report.js" "${PROJECT_SOURCE_DIR}/resources/web/report.css")
    cmake_path(GET file FILENAME name)
    configure_file("${file}" "${web_folder}/${name}" COPYONLY)
endforeach()
configure_file("${DYGRAPHS_LICENCE}" "${web_folder}/dygraph-licence.txt" COPYONLY)
