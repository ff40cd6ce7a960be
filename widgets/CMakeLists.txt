file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(gradwire_widgets STATIC ${sources})
target_include_directories(gradwire_widgets PUBLIC $<TARGET_PROPERTY:gradwire_core,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(gradwire_widgets PUBLIC $<TARGET_PROPERTY:gradwire_core,INTERFACE_COMPILE_DEFINITIONS>
                           PRIVATE QCUSTOMPLOT_USE_LIBRARY)
target_link_libraries(gradwire_widgets PUBLIC Qt6::Widgets PRIVATE Qt6::Svg Qt6::PrintSupport QCustomPlotQt6::QCustomPlotQt6)
compile_by_folder(gradwire_widgets)
