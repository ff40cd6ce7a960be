# CPack runs this on the staged packages. Debian wants manual pages compressed, and a copyright file in each package.
file(GLOB packages LIST_DIRECTORIES true "${CPACK_TEMPORARY_DIRECTORY}/gradwire*")
foreach(package IN LISTS packages)
    cmake_path(GET package FILENAME name)
    file(WRITE "${package}/usr/share/doc/${name}/copyright"
        "gradwire is free software under the GNU General Public License, version 3 or later.\n"
        "Its text is in /usr/share/common-licenses/GPL-3.\n")
    file(GLOB pages "${package}/usr/share/man/man1/*.1")
    if(pages)
        execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
    endif()
endforeach()
