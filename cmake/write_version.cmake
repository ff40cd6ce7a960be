# Writes the definition of program_version(). A digest of the sources, unlike a commit id, changes exactly when
# results can, and also works in an archive or an edited tree.
file(GLOB_RECURSE files "${ROOT}/core/*.cpp" "${ROOT}/core/*.h" "${ROOT}/gpu/*.cpp" "${ROOT}/gpu/*.h"
    "${ROOT}/gpu/*.cu" "${ROOT}/gpu/*.cuh")
set(contents "${COMPILER}")
foreach(path IN LISTS files)
    file(SHA256 "${path}" digest)
    string(APPEND contents "${digest}")
endforeach()
string(SHA256 digest "${contents}")
string(SUBSTRING "${digest}" 0 8 digest)
file(WRITE "${OUTPUT}"
    "#include \"core/base/support/version.h\"\n"
    "std::string gradwire::program_version() { return \"${RELEASE}+${digest}\"; }\n")

# Every plugin holds this, so that it loads only into the build whose headers it was compiled with.
cmake_path(REPLACE_FILENAME OUTPUT plugin_stamp.cpp OUTPUT_VARIABLE stamp)
file(WRITE "${stamp}"
    "extern \"C\" void gradwire_build_${digest}();\n"
    "extern \"C\" [[gnu::visibility(\"default\")]] void (*const gradwire_plugin)() = gradwire_build_${digest};\n")
file(APPEND "${OUTPUT}" "extern \"C\" [[gnu::visibility(\"default\")]] void gradwire_build_${digest}() {}\n")
