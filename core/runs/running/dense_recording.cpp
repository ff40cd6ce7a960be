#include <fmt/core.h>

#include "core/base/support/text.h"
#include "core/runs/running/replay.h"

namespace gradwire {
namespace {

Workload workload_of(const NpyReader& gradients) {
    const Shape& shape = gradients.shape();
    if (shape.size() < 3 || element_count(shape) == 0) {
        gradients.refuse(
            fmt::format("its shape is {}, but must be [rounds, workers, n] or [rounds, workers, rows, "
                        "columns], with no side of 0.{}",
                        shape_text(shape), shape.size() == 2 ? " Gradients of single rows need --touches." : ""));
    }
    const Tensor tensor{"tensor", {shape.begin() + 2, shape.end()}, 0};
    if (tensor.length() > most_parameters || shape[1] > 65536) {
        gradients.refuse(fmt::format("its shape is {}, but the limits are 65536 workers and {} values a tensor.",
                                     shape_text(shape), most_parameters));
    }
    return Workload::recorded({tensor}, shape[1], shape[0]);
}

std::vector<float> read_initial(const Path& path, const Tensor& tensor) {
    std::vector<float> weights(tensor.length());
    if (!path.empty()) {
        const NpyReader file(path);
        if (file.shape() != tensor.shape && file.shape() != Shape{tensor.length()}) {
            file.refuse(fmt::format("its shape is {}, but each gradient's is {}.", shape_text(file.shape()),
                                    shape_text(tensor.shape)));
        }
        read_finite(file, 0, weights, "");
    }
    return weights;
}

void write_values(OutputFile& file, Backend& backend, ConstBatch values) {
    const std::vector<float> host = backend.download(values);
    file.write(std::as_bytes(std::span(host)));
}

class DenseRecording final : public Recording {
public:
    explicit DenseRecording(const ReplayFiles& files)
        : gradients_(files.gradients),
          workload_(workload_of(gradients_)),
          initial_(read_initial(files.initial, workload_.facts.weights.front())) {}

    void check(const Settings& settings, RunMemory& memory) const override {
        if (!settings.is("training.mode", "data-parallel")) {
            settings.refuse("training.mode",
                            settings.is("training.mode", "embedding")
                                ? "so replay needs --touches, which says whose row each gradient is for."
                                : "but replay sends recorded gradients through data-parallel rounds.");
        }
        refuse_local_steps(settings);
        const Round round(settings, workload_, 0, memory);
    }

    bool run(const Settings& settings, RunMemory& memory, const StopFlag& stop, ReplayResult& result) const override {
        Backend& backend = memory.backend();
        Round rounds(settings, workload_, result.seed, memory);
        result.workers = gradients_.shape()[1];
        backend.upload(initial_, rounds.weights());
        make_folder(result.folder);
        OutputFile aggregates(result.folder / "aggregate.npy");
        aggregates.write(npy_header({workload_.rounds, initial_.size()}));
        if (!play(
                rounds, workload_.rounds, stop, result,
                [&](std::size_t round) { load_round(round, backend, rounds.gradients()); },
                [&] { write_values(aggregates, backend, rounds.flow().aggregate()); })) {
            return false;
        }
        OutputFile parameters(result.folder / "parameters.npy");
        parameters.write(npy_header({initial_.size()}));
        write_values(parameters, backend, rounds.weights());
        aggregates.commit();
        parameters.commit();
        return true;
    }

private:
    void load_round(std::size_t round, Backend& backend, Batch into) const {
        std::vector<float> values(initial_.size());
        for (std::size_t worker = 0; worker < gradients_.shape()[1]; ++worker) {
            read_finite(gradients_, (((round - 1) * gradients_.shape()[1]) + worker) * values.size(), values,
                        fmt::format("in the gradient [{}, {}], ", round - 1, worker));
            backend.upload(values, into.row(worker));
        }
    }

    NpyReader gradients_;
    Workload workload_;
    std::vector<float> initial_;
};

}  // namespace

std::unique_ptr<Recording> open_dense_recording(const ReplayFiles& files) {
    return std::make_unique<DenseRecording>(files);
}

}  // namespace gradwire
