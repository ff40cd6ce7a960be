#include "tests/support/support.h"

#include <fmt/core.h>

#include <cstring>
#include <sstream>

#include "core/base/support/hash.h"
#include "core/data/formats/npy.h"
#include "core/round/training/trainer.h"

namespace gradwire::testing {

Path Folder::write(const std::string& name, std::string_view content) const {
    make_folder((*this / name).parent_path());
    write_file(*this / name, content);
    return *this / name;
}

std::string read_file(const Path& path) {
    const InputFile file(path);
    return file.read_text(0, file.size());
}

std::string idx_file(const Shape& shape, const std::string& values) {
    std::string bytes{0, 0, 8, static_cast<char>(shape.size())};
    for (const std::size_t side : shape) {
        for (const unsigned shift : {24U, 16U, 8U, 0U}) {
            bytes += static_cast<char>(side >> shift);
        }
    }
    return bytes + values;
}

std::string npy_file(const Shape& shape, const Floats& values) {
    return npy_header(shape) + std::string(reinterpret_cast<const char*>(values.data()), 4 * values.size());
}

SyntheticData::SyntheticData(std::size_t train, std::size_t test, std::uint64_t seed)
    : previous_(qgetenv("GRADWIRE_DATA")) {
    for (const auto& [part, count] : {std::pair("train", train), std::pair("t10k", test)}) {
        const RandomStream random{seed + count};
        std::string pixels;
        std::string labels;
        for (std::size_t example = 0; example < count; ++example) {
            labels += static_cast<char>(example % 10);
            for (std::size_t i = 0; i < 784; ++i) {
                pixels +=
                    static_cast<char>((random.bits(pixels.size()) % 128) + (i / 56 == 2 + (example % 10) ? 127 : 0));
            }
        }
        install(part, idx_file({count, 28, 28}, pixels), idx_file({count}, labels));
    }
}

SyntheticData::SyntheticData(const std::string& images, const std::string& labels)
    : previous_(qgetenv("GRADWIRE_DATA")) {
    install("train", images, labels);
    install("t10k", images, labels);
}

void SyntheticData::install(const std::string& part, const std::string& images, const std::string& labels) const {
    folder_.write(fmt::format("fashion-mnist/{}-images-idx3-ubyte", part), images);
    folder_.write(fmt::format("fashion-mnist/{}-labels-idx1-ubyte", part), labels);
    qputenv("GRADWIRE_DATA", (folder_ / "").c_str());
}

SyntheticData::~SyntheticData() { qputenv("GRADWIRE_DATA", previous_); }

std::string two_class_table(const Folder& folder, std::size_t rows, std::size_t features) {
    std::string table;
    for (std::size_t column = 0; column < features; ++column) {
        table += 'x' + std::to_string(column) + ',';
    }
    table += "class\n";
    for (std::size_t row = 0; row < rows; ++row) {
        const Floats values = normal_values(features + 1, row);
        for (std::size_t column = 0; column < features; ++column) {
            table += Value{double{values[column]}}.toml() + ',';
        }
        table += values[0] + values[features - 1] > values[features] ? "yes\n" : "no\n";
    }
    return "data.path=" + folder.write("two-classes.csv", table).string();
}

Words operator+(Words a, const Words& b) {
    a.insert(a.end(), b.begin(), b.end());
    return a;
}

Experiment experiment_of(const Words& assignments) {
    return parse_experiment("name = 'test'", "test.toml", assignments);
}

Experiment sweep_of(const Words& assignments, const std::string& sweep) {
    return parse_experiment("[sweep]\n" + sweep, "test.toml", assignments);
}

Settings settings_of(const Words& assignments) { return experiment_of(assignments).setups.front().settings; }

Floats normal_values(std::size_t count, std::uint64_t seed) {
    Floats values(count);
    for (std::size_t i = 0; i < count; ++i) {
        values[i] = RandomStream{seed}.normal(i);
    }
    return values;
}

double distance(const Floats& a, const Floats& b) {
    double squares = a.size() == b.size() ? 0 : INFINITY;
    for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
        squares += std::pow(static_cast<double>(a[i]) - b[i], 2);
    }
    return std::sqrt(squares);
}

double norm(const Floats& values) { return distance(values, Floats(values.size())); }

bool same_bits(const Floats& a, const Floats& b) {
    return !a.empty() && std::ranges::equal(std::as_bytes(std::span(a)), std::as_bytes(std::span(b)));
}

Rig::Rig(const Words& assignments, const Shape& shape, std::size_t workers, const Floats& weights, std::uint64_t seed)
    : round_(settings_of(assignments), workload(shape, workers), seed, memory_) {
    if (!weights.empty()) {
        backend_->upload(weights, round_.weights());
    }
}

Workload Rig::workload(const Shape& shape, std::size_t workers) {
    Workload made = Workload::recorded({{"tensor", shape, 0}}, workers, 10);
    made.work = [this](const Turn& /*turn*/, Group group, Batch into) {
        backend_->upload(gradients_.subspan(group.first * into.length), into);
    };
    return made;
}

Floats Rig::round(const Floats& gradients) {
    gradients_ = gradients;
    round_.run(++rounds_, true);
    return backend_->download(round_.flow().aggregate());
}

double Rig::metric(const std::string& name, double flops_per_round) {
    return round_.metrics({rounds_, {}, {.compute = {flops_per_round * static_cast<double>(rounds_), 0}}}).at(name);
}

Floats concatenated(const std::vector<NamedArray>& arrays) {
    Floats values;
    for (const NamedArray& array : arrays) {
        if (array.name == "origin") {  // A digest, whose size would swamp every distance.
            continue;
        }
        values.insert(values.end(), array.values.begin(), array.values.end());
    }
    return values;
}

Trained train(const Words& assignments, Backend& backend, std::uint64_t seed) {
    Inputs inputs;
    RunMemory memory(backend);
    Trainer trainer(settings_of(assignments), seed, inputs, memory);
    trainer.start();
    Trained trained;
    while (trainer.position().round < trainer.rounds()) {
        trainer.advance();
        if (trainer.evaluation_due()) {
            trained.metrics[trainer.position().round] = trainer.evaluate(false).value_or(Metrics{});
        }
    }
    trained.weights = concatenated(trainer.weights());
    return trained;
}

Trained train(const Words& assignments) { return train(assignments, *make_cpu_backend(1)); }

void Recorder::on_progress(const Progress& progress) {
    ++rounds;
    if (watch) {
        watch(progress);
    }
}

RunOutcome run_into(Store& store, const Experiment& experiment, Recorder& recorder, const RunOptions& options) {
    const auto backend = make_cpu_backend(1);
    Plan plan = make_plan(experiment, *backend);
    return run_plan(plan, store, *backend, options, recorder, recorder.stop);
}

RunOutcome run_into(Store& store, const Experiment& experiment) {
    Recorder recorder;
    return run_into(store, experiment, recorder);
}

std::string results_of(const Store& store, RunId id) {
    const Floats weights = concatenated(store.weights(id));
    std::ostringstream text;
    text << std::hexfloat << status_name(store.run(id).status) << ' ' << fingerprint(std::as_bytes(std::span(weights)));
    for (const ClientReport& client : store.clients(id)) {
        text << ' ' << client.name << ' ' << client.correct << ' ' << client.label_counts.size();
    }
    for (const ShardReport& shard : store.shards(id)) {
        text << ' ' << shard.table << ' ' << shard.received;
    }
    store.for_each_metric(id, [&](std::size_t round, const std::string& name, double value) {
        text << '\n' << round << ' ' << name << ' ' << (name == "wall_seconds" ? 0 : value);
    });
    return text.str();
}

std::string refusal(const std::function<void()>& work) {
    try {
        work();
    } catch (const InputError& error) {
        return error.what();
    }
    return "no error";
}

std::string lacking(const std::string& text, const std::string& part) {
    return text.find(part) == std::string::npos ? fmt::format("<{}> is not in <{}>", part, text) : "";
}

std::string apart(double actual, double expected, double tolerance) {
    return std::abs(actual - expected) <= tolerance
               ? ""
               : fmt::format("{} is not within {} of {}", actual, tolerance, expected);
}

}  // namespace gradwire::testing
