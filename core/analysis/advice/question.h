#pragma once

#include "core/base/settings/option.h"

namespace gradwire {

inline constexpr std::size_t most_advised_workers = 4096;
inline constexpr double usual_bucket_mebibytes = 25;

/// What the user can say of the cluster and the step. The keys are the flags of `gradwire advise`.
const std::vector<Option>& question_options();

/// Checks what was typed for some of those keys.
Settings::Map read_answers(const std::map<std::string, std::string>& typed);

/// The cluster that the advice is for.
struct Question {
    /// A key that `answers` lacks comes from `known`, and then from its default.
    explicit Question(const Settings::Map& answers, const Settings::Map& known = {});

    [[nodiscard]] bool is_ring() const { return topology == "ring"; }
    [[nodiscard]] bool has_usual_buckets() const { return bucket_bytes == usual_bucket_mebibytes * (1U << 20U); }
    /// The same as an experiment's [network] table.
    [[nodiscard]] Settings network() const;
    /// "8 machines of 4 workers, 10 Gbit/s, 50 µs latency, ring"
    [[nodiscard]] std::string text() const;

    std::size_t machines;
    std::size_t workers_per_machine;
    double bandwidth;  ///< Bits a second, like the next.
    double intra_bandwidth;
    double latency;
    std::string topology;
    std::optional<std::size_t> servers;  ///< By default one for each machine.
    double bucket_bytes;
    bool overlaps;
    std::optional<std::size_t> accumulation;
    std::optional<double> compute_seconds;
    std::string device;
    std::string server_device;
    std::optional<std::string> dtype;
    std::optional<double> most_error;
};

// frameworks.cpp
/// How to get a codec in the framework that has the question's topology: PyTorch's DDP or BytePS.
struct FrameworkCode {
    std::string framework;
    std::string python;  ///< Empty if the framework lacks the codec.
};

/// `settings` are a variant's, or null for no compression.
FrameworkCode code_for(const Settings* settings, const Question& question);

}  // namespace gradwire
