
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

/// On the real Fashion-MNIST, where PyTorch reaches 88.5% with these settings.
class AccuracyTest : public QObject {
    Q_OBJECT

private slots:
    void onebit_comes_within_a_point_for_a_thirtieth_of_the_bytes() {
        const Words mlp{"training={workers=8, batch_size=32, epochs=10, evaluate_every=10000}",
                        "optimizer={learning_rate=0.02, momentum=0.9, nesterov=true, momentum_at='worker'}"};
        const Trained whole = train(mlp);
        const Trained onebit =
            train(mlp + Words{"compression={compressor='onebit', error_feedback='vanilla', two_way=true}"});
        qInfo("accuracy %.4f uncompressed, %.4f with 1 bit", whole.last("test_accuracy"), onebit.last("test_accuracy"));
        QVERIFY(whole.last("test_accuracy") >= 0.875);
        VERIFY_NEAR(onebit.last("test_accuracy"), whole.last("test_accuracy"), 0.01);
        QVERIFY(whole.last("bytes_up") >= 30 * onebit.last("bytes_up"));
    }
};

QTEST_GUILESS_MAIN(AccuracyTest)
#include "accuracy_test.moc"
