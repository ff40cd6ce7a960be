#include "tests/fuzz/parsers.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

class FuzzInputsTest : public QObject {
    Q_OBJECT

private slots:
    void each_parser_accepts_its_good_inputs_and_refuses_its_bad_ones() {
        for (const auto& [name, parser] : parsers()) {
            const std::vector<Path> files = files_at(Path(GRADWIRE_SOURCE_DIR) / "tests/fuzz/inputs" / name);
            QVERIFY2(!files.empty() && is_regular_file(files.front()), name.c_str());
            for (const Path& file : files) {
                const std::string bytes = read_file(file);
                QVERIFY2(parser(std::as_bytes(std::span(bytes))) == file.filename().string().starts_with("good-"),
                         file.c_str());
            }
        }
    }

    void every_packet_is_accepted_as_it_was_encoded() {
        for (std::uint32_t trial = 0; trial < 600; ++trial) {
            const std::array choices{std::byte(trial % 20), std::byte(RandomStream{}.bits(trial)),
                                     std::byte(trial / 20 % 6)};
            QVERIFY(parsers().at("packet")(choices));
        }
    }
};

QTEST_GUILESS_MAIN(FuzzInputsTest)
#include "fuzz_inputs_test.moc"
