#pragma once

#include <QString>
#include <QTemporaryDir>
#include <QTest>
#include <functional>

#include "core/round/round.h"
#include "core/runs/running/runner.h"

namespace gradwire::testing {

using Floats = std::vector<float>;

/// A folder that goes away with the test.
class Folder {
public:
    [[nodiscard]] Path operator/(const std::string& name) const { return Path(directory_.path().toStdString()) / name; }
    /// Writes a file and returns its path.
    Path write(const std::string& name, std::string_view content) const;

private:
    QTemporaryDir directory_;
};

std::string read_file(const Path& path);

/// The bytes of an IDX file.
std::string idx_file(const Shape& shape, const std::string& values);
/// The bytes of a float32 .npy file.
std::string npy_file(const Shape& shape, const Floats& values);

/// While it lives, "fashion-mnist" is a small synthetic set of 28 × 28 images: noise, with a bright bar whose place
/// is the class.
class SyntheticData {
public:
    explicit SyntheticData(std::size_t train = 200, std::size_t test = 50, std::uint64_t seed = 1);
    /// These two IDX files, for both training and testing.
    SyntheticData(const std::string& images, const std::string& labels);
    SyntheticData(const SyntheticData&) = delete;
    SyntheticData& operator=(const SyntheticData&) = delete;
    ~SyntheticData();

private:
    void install(const std::string& part, const std::string& images, const std::string& labels) const;

    Folder folder_;
    QByteArray previous_;
};

/// Writes a CSV file of two noisy classes, and returns the setting that names it.
std::string two_class_table(const Folder& folder, std::size_t rows, std::size_t features);

/// An experiment from KEY=VALUE words, as --set takes them.
using Words = std::vector<std::string>;
Words operator+(Words a, const Words& b);
Experiment experiment_of(const Words& assignments);
/// The same with a sweep, such as "'optimizer.momentum' = [0, 0.9]".
Experiment sweep_of(const Words& assignments, const std::string& sweep);
Settings settings_of(const Words& assignments);

Floats normal_values(std::size_t count, std::uint64_t seed);
double distance(const Floats& a, const Floats& b);
double norm(const Floats& values);
bool same_bits(const Floats& a, const Floats& b);

/// Feeds chosen gradients of one tensor through the real round.
class Rig {
public:
    Rig(const Words& assignments, const Shape& shape, std::size_t workers, const Floats& weights = {},
        std::uint64_t seed = 1);

    /// `gradients` holds one worker after another. Returns the aggregate.
    Floats round(const Floats& gradients);
    Floats weights() { return backend_->download(round_.weights()); }
    double metric(const std::string& name, double flops_per_round = 0);

private:
    Workload workload(const Shape& shape, std::size_t workers);

    std::unique_ptr<Backend> backend_ = make_cpu_backend(1);
    RunMemory memory_{*backend_};
    std::span<const float> gradients_;
    Round round_;
    std::size_t rounds_ = 0;
};

struct Trained {
    Floats weights;  ///< With the running statistics.
    std::map<std::size_t, Metrics> metrics;

    [[nodiscard]] double last(const std::string& name) const { return metrics.rbegin()->second.at(name); }
};

Floats concatenated(const std::vector<NamedArray>& arrays);
Trained train(const Words& assignments, Backend& backend, std::uint64_t seed = 1);
Trained train(const Words& assignments);

/// Collects what a run says, and can stop it.
struct Recorder final : RunListener {
    std::string said;
    std::size_t rounds = 0;
    std::function<void(const Progress&)> watch;
    StopFlag stop = false;

    void on_event(const std::string& text) override { said += text + '\n'; }
    void on_warning(const std::string& text) override { said += text + '\n'; }
    void on_progress(const Progress& progress) override;
};

RunOutcome run_into(Store& store, const Experiment& experiment, Recorder& recorder, const RunOptions& options = {});
RunOutcome run_into(Store& store, const Experiment& experiment);

/// A run's status, weights, clients, shards and metrics, as text that is equal only for the same bits. Measured time is
/// left out.
std::string results_of(const Store& store, RunId id);

/// The message of the InputError that `work` throws; "no error" if it throws none.
std::string refusal(const std::function<void()>& work);

/// For the macros below: empty if all is well.
std::string lacking(const std::string& text, const std::string& part);
std::string apart(double actual, double expected, double tolerance);

}  // namespace gradwire::testing

#define VERIFY_NO_COMPLAINT(complaint)          \
    do {                                        \
        const std::string found = (complaint);  \
        QVERIFY2(found.empty(), found.c_str()); \
    } while (false)
#define VERIFY_CONTAINS(text, part) VERIFY_NO_COMPLAINT(gradwire::testing::lacking(text, part))
#define VERIFY_NEAR(actual, expected, tolerance) \
    VERIFY_NO_COMPLAINT(gradwire::testing::apart(actual, expected, tolerance))
