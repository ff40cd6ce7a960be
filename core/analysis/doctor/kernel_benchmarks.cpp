#include <fmt/core.h>

#include "core/analysis/doctor/doctor.h"
#include "core/backend/run_memory.h"
#include "core/base/support/stopwatch.h"
#include "core/base/support/text.h"

namespace gradwire {
namespace {

constexpr std::size_t senders = 4;

/// Counts only the bytes that an operation cannot avoid: each input read once, and each output written once.
class KernelBench {
public:
    KernelBench(Backend& backend, checks::Depth depth, const StopFlag& stop)
        : backend_(backend),
          stop_(stop),
          length_(depth == checks::Depth::full ? std::size_t{1} << 24U : std::size_t{1} << 16U),
          seconds_(depth == checks::Depth::full ? 0.3 : 0.01) {
        backend.vectors().add_normal(values_.columns(0, length_ / 16), 1, {});
        for (std::size_t part = 1; part < 16; ++part) {  // Normal numbers are slow to draw.
            backend.vectors().combine(1 - (0.001F * static_cast<float>(part)), values_.columns(0, length_ / 16), 0,
                                      values_.columns(0, length_ / 16),
                                      values_.columns(part * length_ / 16, length_ / 16));
        }
    }

    TextTable run() {
        time_arithmetic();
        time_dense_codecs();
        time_sparse_codecs();
        table_.notes.push_back(fmt::format(
            "Measured on {} senders of {} values. Bytes are each input read once and each output written once; a scale "
            "that must be known first counts a second pass.",
            senders, length_));
        return table_;
    }

private:
    /// `floats` are per value of one sender; `packets` are counted at their real lengths.
    void time(const std::string& name, double floats, const Packets& packets, FunctionRef<void()> work) {
        if (stop_) {
            return;
        }
        const double seconds = seconds_per_call(backend_, 1, seconds_, work);
        backend_.upload(std::vector<std::uint64_t>(1), counters_.row(0));
        backend_.codecs().count_bytes(packets, counters_);
        const double bytes =
            (4 * floats * static_cast<double>(length_)) + static_cast<double>(backend_.download(counters_).front());
        copy_rate_ = table_.rows.empty() ? bytes / seconds : copy_rate_;
        table_.rows.push_back({name, seconds_text(seconds), bytes_text(bytes / seconds) + "/s",
                               fmt::format("{:.0f}%", 100 * bytes / seconds / copy_rate_)});
    }

    void time_arithmetic() {
        VectorOps& vectors = backend_.vectors();
        const auto whole = [](Batch rows) { return Batch{rows.data, 1, rows.count * rows.length, 0}; };
        time("copy", 2 * senders, {}, [&] { vectors.copy(whole(values_), whole(residuals_)); });
        time("momentum and error feedback", 5 * senders, {}, [&] { vectors.form_update(update()); });
        time("average", senders + 1, {}, [&] { vectors.add_rows(values_, mean()); });
        const Rows<double> squares = memory_.scratch<double>(senders, 1);
        time("sum of squares", senders, {}, [&] { vectors.sum_squares(values_, squares); });
        time("SGD step", 5, {}, [&] { vectors.take_step(step()); });
        const AdamStep adam{step().descent, velocities_.row(0), memory_.scratch(1, length_), 0.1F, 0.001F, 1, 1, 1e-8F};
        time("Adam step", 7, {}, [&] { vectors.take_step(adam); });
        time("ReLU", 2 * senders, {}, [&] { backend_.layers().relu(values_, {}, residuals_); });
    }

    void time_dense_codecs() {
        CodecOps& codecs = backend_.codecs();
        const Packets halves = packets(2 * length_);
        for (const auto& [name, half] : {std::pair("fp16", Format::float16), std::pair("bf16", Format::bfloat16)}) {
            const Format format = half;
            time(name + std::string(" encode"), senders, halves,
                 [&] { codecs.pack_halves(values_, format, halves, counters_); });
            time(name + std::string(" decode"), 1, halves, [&] { codecs.add_halves(halves, format, mean()); });
        }
        const Packets signs = packets(sign_payload_bytes(length_));
        time("onebit encode", senders, signs, [&] { codecs.pack_signs(values_, true, signs); });
        time("onebit encode with momentum and feedback", 7 * senders, signs,
             [&] { codecs.pack_signs_with_feedback(update(), true, signs); });
        time("onebit decode", 1, signs, [&] { codecs.add_signs(signs, mean()); });
        time("onebit decode and step", 5, signs,
             [&] { codecs.add_and_step(signs, Format::signs, {mean(), {}, step()}); });
        const Dithering dithering;
        const Packets dithered = packets(dithering.capacity(length_));
        time("dithering encode", 2 * senders, dithered,
             [&] { codecs.pack_dithered(values_, dithering, {}, dithered); });
        time("dithering decode", 1, dithered, [&] { codecs.add_dithered(dithered, dithering, mean()); });
    }

    void time_sparse_codecs() {
        CodecOps& codecs = backend_.codecs();
        const std::size_t k = length_ / 100;
        const Packets sparse = packets(sparse_payload_bytes(k));
        const Workspace workspace = memory_.scratch<std::byte>(senders, codecs.largest_workspace(length_, k));
        time("topk 1% encode", senders, sparse, [&] { codecs.pack_largest(values_, k, sparse, workspace); });
        time("topk 1% decode", 1, sparse, [&] { codecs.add_sparse(sparse, mean()); });
        const Packets sampled = packets(sampled_payload_bytes(k));
        // Memory is read in runs of at least 32 bytes.
        time("randomk 1% encode", 0.08 * senders, sampled, [&] { codecs.pack_sampled(values_, {k}, sampled); });
        const Packets averaged = sampled.rows(0, 1);
        time("randomk 1% decode", 1, averaged, [&] { codecs.add_sampled(averaged, Target::sum(mean_)); });
        time("randomk 1% decode, separate seeds", 1, sampled, [&] { codecs.add_sampled(sampled, mean()); });
    }

    Packets packets(std::size_t capacity) { return memory_.packets(senders, capacity, 0, length_); }
    [[nodiscard]] Target mean() const { return Target::mean(mean_, senders); }
    [[nodiscard]] Update update() const {
        return {.gradient = values_, .velocity = velocities_, .momentum = 0.9F, .residual = residuals_, .carry = 0.5F};
    }
    [[nodiscard]] SgdStep step() const { return {{mean_, residuals_.row(0), 1e-6F}, velocities_.row(0), {}, 0.9F}; }

    Backend& backend_;
    const StopFlag& stop_;
    std::size_t length_;  // At full depth, even the mean alone is larger than most caches.
    double seconds_;
    RunMemory memory_{backend_};
    Batch values_ = memory_.scratch(senders, length_);
    Batch velocities_ = memory_.scratch(senders, length_);
    Batch residuals_ = memory_.scratch(senders, length_);
    Batch mean_ = memory_.scratch(1, length_);
    Rows<std::uint64_t> counters_ = memory_.scratch<std::uint64_t>(senders, 1);
    double copy_rate_ = 0;
    TextTable table_{{{"kernel"}, {"time", true}, {"speed", true}, {"of the copy", true}}};
};

}  // namespace

double seconds_per_call(Backend& backend, std::size_t warm_ups, double seconds, FunctionRef<void()> work) {
    for (std::size_t call = 0; call < warm_ups; ++call) {
        work();
    }
    backend.synchronize();
    const Stopwatch stopwatch;
    std::size_t calls = 0;
    // A wait costs a GPU more than many a kernel, so there are few.
    do {
        for (const std::size_t end = calls + 1 + (calls / 2); calls < end; ++calls) {
            work();
        }
        backend.synchronize();
    } while (stopwatch.seconds() < seconds);
    return stopwatch.seconds() / static_cast<double>(calls);
}

TextTable time_kernels(Backend& backend, checks::Depth depth, const StopFlag& stop) {
    return KernelBench(backend, depth, stop).run();
}

}  // namespace gradwire
