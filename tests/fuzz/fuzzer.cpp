#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/parsers.h"

// libFuzzer's entry. GRADWIRE_PARSER names the parser, so that one program serves for all.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const char* const name = std::getenv("GRADWIRE_PARSER");
    static const gradwire::testing::Parser parser = gradwire::testing::parsers().at(name == nullptr ? "" : name);
    parser(std::as_bytes(std::span(data, size)));
    return 0;
}
