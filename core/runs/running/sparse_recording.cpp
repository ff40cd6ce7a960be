#include <fmt/core.h>

#include "core/base/support/text.h"
#include "core/models/tasks/batching.h"
#include "core/round/tables/tables.h"
#include "core/runs/running/replay.h"

namespace gradwire {
namespace {

constexpr std::size_t most_replayed_rounds = 1'000'000;
constexpr std::size_t most_table_rows = 1'000'000'000;
constexpr std::size_t values_at_once = std::size_t{1} << 18U;

struct RecordedTouch {
    std::uint32_t round;
    std::uint32_t worker;
    std::size_t number;  ///< In the files.
    std::uint32_t row;

    auto operator<=>(const RecordedTouch&) const = default;
};

/// By round and worker, and otherwise as recorded.
std::vector<RecordedTouch> read_touches(const NpyReader& file, std::size_t rows) {
    if (file.shape().size() != 2 || file.shape()[0] == 0 || file.shape()[1] != 3) {
        file.refuse(
            fmt::format("its shape is {}, but must be [touches, 3]: round, worker and row.", shape_text(file.shape())));
    }
    const std::vector<std::int64_t> numbers = file.integers();
    std::vector<RecordedTouch> touches;
    for (std::size_t touch = 0; touch < file.shape()[0]; ++touch) {
        const auto field = [&](std::size_t column, const char* name, std::int64_t low, std::size_t high) {
            const std::int64_t value = numbers[(3 * touch) + column];
            if (value < low || value > static_cast<std::int64_t>(high)) {
                file.refuse(fmt::format("the touch at index {} has the {} {}, but {}s count from {} to {}.", touch,
                                        name, value, name, low, high));
            }
            return static_cast<std::uint32_t>(value);
        };
        touches.push_back({field(0, "round", 1, most_replayed_rounds), field(1, "worker", 0, 65535), touch,
                           field(2, "row", 0, rows - 1)});
    }
    std::ranges::sort(touches);
    return touches;
}

/// A replay shows what DGL makes of the gradients, so its float16 is DGL's unless the file asks for another.
Settings as_recorded(Settings settings) {
    const std::string key = "optimizer.small_squares";
    if (settings.has(key) && settings.value(key).place.source.empty()) {
        settings.set(key, {std::string("rounded")});
    }
    return settings;
}

class SparseRecording final : public Recording {
public:
    explicit SparseRecording(const ReplayFiles& files) : gradients_(files.gradients), touches_file_(files.touches) {
        const Shape& shape = gradients_.shape();
        if (!files.initial.empty()) {
            const NpyReader& table = initial_.emplace(files.initial);
            if (table.shape().size() != 2 || element_count(table.shape()) == 0 || table.shape()[0] > most_table_rows) {
                table.refuse(fmt::format("its shape is {}, but must be [rows, length], with 1 to {} rows.",
                                         shape_text(table.shape()), most_table_rows));
            }
        }
        touches_ = read_touches(NpyReader(files.touches, NpyReader::Holding::integers),
                                initial_ ? initial_->shape()[0] : most_table_rows);
        const std::size_t length =
            initial_ ? initial_->shape()[1] : std::max<std::size_t>(shape.size() == 2 ? shape[1] : 0, 1);
        if (shape != Shape{touches_.size(), length}) {
            gradients_.refuse(fmt::format("its shape is {}, but must be {}: a row of the table for each touch.",
                                          shape_text(shape), shape_text({touches_.size(), length})));
        }
        const std::size_t last_row = std::ranges::max(touches_, {}, &RecordedTouch::row).row;
        shape_ = {"table", initial_ ? initial_->shape()[0] : last_row + 1, length, 0};
        for (std::size_t round = 1; round <= rounds(); ++round) {
            shape_.most_touches = std::max(shape_.most_touches, touches_of(round).size());
        }
        if (shape_.most_touches * (length + 2) > most_parameters) {
            gradients_.refuse(fmt::format("one round has {} gradients, but the limit is {} values a round.",
                                          shape_.most_touches, most_parameters));
        }
    }

    void check(const Settings& settings, RunMemory& memory) const override {
        settings.refuse_if(!has_tables(settings), "training.mode", R"(but --touches are for mode = "embedding".)");
        const RecordedTouch last = std::ranges::max(touches_, {}, &RecordedTouch::worker);
        if (last.worker >= settings.count("training.workers")) {
            settings.refuse("training.workers",
                            fmt::format("but the touch at index {} of {} is by worker {}. Workers count from 0.",
                                        last.number, touches_file_.string(), last.worker));
        }
        const Lookup lookup = lookup_on(memory);
        const Round round(settings, Workload::recorded({}, settings.count("training.workers"), rounds(), {&lookup, 1}),
                          0, memory);
    }

    bool run(const Settings& settings, RunMemory& memory, const StopFlag& stop, ReplayResult& result) const override {
        Backend& backend = memory.backend();
        Lookup lookup = lookup_on(memory);
        result.workers = settings.count("training.workers");
        Round replay(as_recorded(settings), Workload::recorded({}, result.workers, rounds(), {&lookup, 1}), result.seed,
                     memory);
        Parameter& table = *replay.tables().parameters().front();
        load_table(table);
        const auto load = [&](std::size_t round) { load_round(touches_of(round), result.workers, backend, lookup); };
        if (!play(replay, rounds(), stop, result, load, [] {})) {
            return false;
        }
        make_folder(result.folder);
        write_table(table, result.folder / "parameters.npy");
        return true;
    }

private:
    [[nodiscard]] std::size_t rounds() const { return touches_.back().round; }
    [[nodiscard]] std::size_t table_values() const { return shape_.rows * shape_.length; }

    [[nodiscard]] std::span<const RecordedTouch> touches_of(std::size_t round) const {
        return std::ranges::equal_range(touches_, round, {}, &RecordedTouch::round);
    }

    Lookup lookup_on(RunMemory& memory) const {
        return {.shape = shape_, .gradients = memory.joined(shape_.most_touches, shape_.length)};
    }

    void load_table(Parameter& table) const {
        std::vector<float> values;
        for (std::size_t first = 0; initial_ && first < table_values(); first += values.size()) {
            values.resize(std::min(values_at_once, table_values() - first));
            read_finite(*initial_, first, values, first == 0 ? "" : fmt::format("after the first {} values, ", first));
            table.load(table.arrays().front(), first, values);
        }
    }

    void write_table(const Parameter& table, const Path& path) const {
        OutputFile file(path);
        file.write(npy_header({shape_.rows, shape_.length}));
        std::vector<float> values;
        for (std::size_t first = 0; first < table_values(); first += values.size()) {
            values.resize(std::min(values_at_once, table_values() - first));
            table.save(table.arrays().front(), first, values);
            file.write(std::as_bytes(std::span(values)));
        }
        file.commit();
    }

    void load_round(std::span<const RecordedTouch> touches, std::size_t workers, Backend& backend,
                    Lookup& lookup) const {
        List senders(touches.size());
        lookup.touches.rows.resize(touches.size());
        std::ranges::transform(touches, senders.begin(), &RecordedTouch::worker);
        std::ranges::transform(touches, lookup.touches.rows.begin(), &RecordedTouch::row);
        lookup.touches.worker_begins = begins_of(senders, workers);
        std::vector<float> values;
        for (std::size_t first = 0, count = 0; first < touches.size(); first += count) {
            const std::size_t number = touches[first].number;
            count = 1;  // Neighbours in the file are read together.
            while (first + count < touches.size() && touches[first + count].number == number + count &&
                   count * shape_.length < values_at_once) {
                ++count;
            }
            values.resize(count * shape_.length);
            read_finite(gradients_, number * shape_.length, values,
                        number == 0 ? "" : fmt::format("from row {} on, ", number));
            backend.upload(values, lookup.gradients.rows(first, count).flat());
        }
    }

    NpyReader gradients_;
    Path touches_file_;
    std::optional<NpyReader> initial_;
    std::vector<RecordedTouch> touches_;
    TableShape shape_;
};

}  // namespace

std::unique_ptr<Recording> open_sparse_recording(const ReplayFiles& files) {
    return std::make_unique<SparseRecording>(files);
}

}  // namespace gradwire
