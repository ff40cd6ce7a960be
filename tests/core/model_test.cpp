
#include "core/models/tasks/task.h"
#include "core/round/training/trainer.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

/// The gradient of one worker's loss in round 1, and that loss, at any weights.
class Loss {
public:
    Loss(const std::string& layers, std::unique_ptr<Backend> backend)
        : backend_(std::move(backend)),
          settings_(settings_of({"model.layers=[" + layers + ", {type='flatten'}, {type='linear', units=10}]",
                                 "training={workers=1, batch_size=4}"})),
          task_(RegisteredTask::factory("custom")({settings_, 1, inputs_, memory_})),
          start_(task_->initial_values()),
          weights_(memory_.scratch(1, start_.weights.size())),
          gradient_(memory_.scratch(1, start_.weights.size())) {
        task_->start(start_.statistics);
    }

    [[nodiscard]] const Floats& start() const { return start_.weights; }
    [[nodiscard]] std::vector<Tensor> tensors() const { return task_->facts().weights; }
    Floats gradient() { return backend_->download(gradient_); }

    double at(const Floats& weights) {
        backend_->upload(weights, weights_);
        task_->gradients(1, {}, weights_, gradient_);
        return task_->evaluate(weights_, 1, false).value_or(Metrics{}).at("train_loss");
    }

private:
    std::unique_ptr<Backend> backend_;
    RunMemory memory_{*backend_};
    Inputs inputs_;
    Settings settings_;
    std::unique_ptr<Task> task_;
    ModelValues start_;
    Batch weights_;
    Batch gradient_;
};

std::vector<NamedArray> initial_weights(const Words& words, std::uint64_t seed = 1) {
    Inputs inputs;
    const auto backend = make_cpu_backend(1);
    RunMemory memory(*backend);
    Trainer trainer(settings_of(words + Words{"training={workers=1, batch_size=2}"}), seed, inputs, memory);
    trainer.start();
    return trainer.weights();
}

std::size_t parameter_count(const std::string& model) {
    return make_plan(experiment_of({"model.name=" + model, "training={workers=1, batch_size=2}"}), *make_cpu_backend(1))
        .runs[0]
        .parameters;
}

}  // namespace

class ModelTest : public QObject {
    Q_OBJECT

    SyntheticData data_{10, 1};

private slots:
    void gradients_match_finite_differences_data() {
        QTest::addColumn<QString>("layers");
        const std::vector<std::pair<const char*, const char*>> cases{
            {"linear", "{type='flatten'}, {type='linear', units=7}, {type='linear', units=6, bias=false}"},
            {"conv",
             "{type='conv', channels=5, kernel=3, stride=2, padding=1}, {type='conv', channels=2, kernel=2, "
             "bias=false}"},
            {"relu", "{type='relu'}"},
            {"max-pool", "{type='max-pool', size=3, stride=2}"},
            {"avg-pool", "{type='avg-pool'}"},
            {"global-avg-pool", "{type='global-avg-pool'}"},
            {"pad", "{type='pad', size=2}"},
            {"dropout", "{type='dropout', rate=0.4}"},
            {"batch-norm", "{type='batch-norm'}"},
            {"batch-norm on vectors", "{type='flatten'}, {type='linear', units=6}, {type='batch-norm'}"},
            {"group-norm", "{type='group-norm', groups=2}"},
            {"residual", "{type='residual', body=[{type='relu'}, {type='conv', channels=4, kernel=3, padding=1}]}"},
            {"residual with a skip",
             "{type='residual', body=[{type='conv', channels=6, kernel=3, stride=2, padding=1}, {type='relu'}],"
             " skip=[{type='conv', channels=6, kernel=1, stride=2}, {type='batch-norm'}]}"}};
        for (const auto& [name, layers] : cases) {
            // The first layer has weights, so that the gradient with respect to the layer's input counts too.
            QTest::newRow(name) << QString("{type='conv', channels=4, kernel=4, stride=4}, ") + layers;
        }
    }

    void gradients_match_finite_differences() {
        const QFETCH(QString, layers);
        for (const bool reference : {true, false}) {
            Loss loss(layers.toStdString(), reference ? make_reference_backend() : make_cpu_backend(1));
            const double here = loss.at(loss.start());
            const Floats gradient = loss.gradient();
            for (const Tensor& tensor : loss.tensors()) {
                const Floats own(&gradient[tensor.offset], &gradient[tensor.offset] + tensor.length());
                for (std::uint64_t seed = 0; seed < 3; ++seed) {
                    // Along the claimed gradient, which shows a wrong scale, and along random directions.
                    const Floats direction = seed == 0 && norm(own) > 1e-4 ? own : normal_values(tensor.length(), seed);
                    constexpr double step = 5e-4;
                    Floats ahead = loss.start();
                    Floats behind = loss.start();
                    double slope = 0;
                    for (std::size_t i = 0, at = tensor.offset; i < direction.size(); ++i, ++at) {
                        const double unit = direction[i] / norm(direction);
                        ahead[at] += static_cast<float>(step * unit);
                        behind[at] -= static_cast<float>(step * unit);
                        slope += unit * own[i];
                    }
                    const double rise = (loss.at(ahead) - here) / step;
                    const double fall = (here - loss.at(behind)) / step;
                    // If a ReLU's kink lies within the step, the true slope is that of one side, not their mean.
                    VERIFY_NEAR((rise + fall) / 2, slope, 3e-4 + (0.01 * norm(own)) + (std::abs(rise - fall) / 2));
                }
            }
        }
    }

    void ready_models_have_pytorchs_sizes() {
        QCOMPARE(parameter_count("logistic"), 7'850);
        QCOMPARE(parameter_count("mlp"), 199'210);
        QCOMPARE(parameter_count("lenet"), 44'426);
        QCOMPARE(parameter_count("resnet20"), 272'186);
        QCOMPARE(parameter_count("vgg11"), 9'229'962);
    }

    void tensors_are_named_as_in_a_sequential() {
        const std::vector<NamedArray> lenet = initial_weights({"model.name=lenet"});
        QCOMPARE(lenet[2].name, "3.weight");
        QCOMPARE(lenet[2].shape, Shape({16, 6, 5, 5}));
        QCOMPARE(lenet.back().name, "11.bias");
        const std::vector<NamedArray> resnet = initial_weights({"model.name=resnet20"});
        QCOMPARE(resnet[3].name, "3.body.0.weight");
        QCOMPARE(resnet.back().name, "11.body.4.running_var");
        QCOMPARE(resnet.back().values, Floats(64, 1));
    }

    void weights_start_uniform_within_the_inverse_root_of_the_fan_in() {
        const Floats weights = initial_weights({"model.name=mlp"})[0].values;
        const auto [low, high] = std::ranges::minmax(weights);
        VERIFY_NEAR(low, -1.0 / 28, 1e-5);
        VERIFY_NEAR(high, 1.0 / 28, 1e-5);
        VERIFY_NEAR(norm(weights), std::sqrt(200.0 / 3), 0.05);
        QVERIFY(weights != initial_weights({"model.name=mlp"}, 2)[0].values);
    }

    void layers_that_do_not_fit_are_refused() {
        const std::vector<std::pair<std::string, std::string>> cases{
            {"{type='linear', units=10}", R"(layer 0 (linear) gets 1 channel of 28 × 28. Put { type = "flatten" })"},
            {"{type='flatten'}, {type='conv', channels=1, kernel=1}", "layer 1 (conv) needs an image"},
            {"{type='conv', channels=1, kernel=29}", "smaller than its kernel"},
            {"{type='max-pool', size=29}", "smaller than its window"},
            {"{type='group-norm', groups=2}", "does not divide"},
            {"{type='residual', body=[{type='max-pool'}]}", "cannot add its body's 1 channel of 14 × 14"},
            {"{type='flatten'}, {type='linear', units=9}", "ends in 9 values, but the data has 10 classes"},
            {"{type='flatten'}, {type='linear', units=1000000}", "more than 500000000 weights"},
            {"{type='conv', chanels=1, kernel=1}", "Did you mean channels?"},
            {"{type='conv', kernel=1}", "a conv layer needs channels"},
            {"{type='maxpool'}", R"(Did you mean "max-pool"?)"}};
        for (const auto& bad : cases) {
            VERIFY_CONTAINS(refusal([&] { initial_weights({"model.layers=[" + bad.first + "]"}); }), bad.second);
        }
    }
};

QTEST_GUILESS_MAIN(ModelTest)
#include "model_test.moc"
