#include "core/methods/codecs/host_codec.h"

#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

/// Sends the values before the first negative one.
class Prefix final : public HostCodec {
public:
    explicit Prefix(const CodecContext& context) : HostCodec(context, 4 * context.tensor.length()) {}

    [[nodiscard]] std::size_t pack(std::span<const float> values, const RandomStream& /*random*/,
                                   std::span<std::byte> payload) const override {
        const std::span sent(values.begin(), std::ranges::find_if(values, [](float value) { return value < 0; }));
        std::ranges::copy(std::as_bytes(sent), payload.begin());
        return sent.size_bytes();
    }
    void unpack(std::span<const std::byte> payload, std::span<float> values) const override {
        std::ranges::copy(payload, std::as_writable_bytes(values).begin());
    }
};

const RegisteredCodec prefix{{.name = "prefix", .help = "For a test."}, make_codec<Prefix>};

}  // namespace

class HostCodecTest : public QObject {
    Q_OBJECT

private slots:
    void its_packets_are_counted_by_their_lengths_and_averaged() {
        Rig rig({"compression.compressor=prefix"}, {3}, 2);
        QCOMPARE(rig.round({2, 4, -6, 8, -1, 1}), (Floats{5, 2, 0}));
        QCOMPARE(rig.metric("bytes_up"), (16.0 + 8) + (16 + 4));
    }

    void it_gets_error_feedback_and_a_compressed_reply() {
        Rig rig({"compression.compressor=prefix", "compression.error_feedback=vanilla", "compression.two_way=true"},
                {3}, 1);
        QCOMPARE(rig.round({1, -2, 4}), (Floats{1, 0, 0}));
        QCOMPARE(rig.round({1, 3, 4}), (Floats{1, 1, 8}));
    }
};

QTEST_GUILESS_MAIN(HostCodecTest)
#include "host_codec_test.moc"
