#pragma once

#include "core/methods/optimizers/optimizer.h"
#include "core/methods/optimizers/schedule.h"
#include "core/models/metrics.h"
#include "core/round/exchange/recovery_meter.h"

namespace gradwire {

inline constexpr auto nothing_more = [](Traffic& /*traffic*/, Load& /*load*/) {};

/// The data-parallel round, which training and replay share:
///
///     local work → encode → wire → decode and aggregate → update
class Pipeline {
public:
    struct Size {
        std::vector<Tensor> tensors;
        std::size_t workers;
        std::size_t rounds;
        GradientSource gradients = GradientSource::given;
    };

    Pipeline(const Settings& settings, const Size& size, std::uint64_t seed, RunMemory& memory,
             Courier& courier = Courier::none());
    Pipeline(const Pipeline&) = delete;
    Pipeline& operator=(const Pipeline&) = delete;
    ~Pipeline() = default;

    /// Rounds count from 1. metrics() may follow a `measured` one.
    void train(std::size_t round, bool measured, LocalWork local_work);
    /// A measured round on what lies in exchange().gradients(). Returns its seconds, without the diagnostics.
    double replay(std::size_t round);

    /// Bytes, errors, norms and modelled time after `round`. `timed` is what the exchange's clock has measured.
    /// `add_more` adds what has travelled beside the gradients.
    Metrics metrics(std::size_t round, double flops_per_round, const PhaseSeconds& timed,
                    FunctionRef<void(Traffic&, Load&)> add_more = nothing_more);

    /// Settings that have no effect on a run of this size.
    [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }
    [[nodiscard]] Batch weights() const { return weights_; }
    Exchange& exchange() { return exchange_; }
    [[nodiscard]] Recovery recovery() const { return meter_.read(); }

private:
    [[nodiscard]] float carry(std::size_t round) const;
    void step(std::size_t round, bool keep, LocalWork local_work);

    Backend& backend_;
    NetworkModel network_;
    Schedule schedule_;
    bool rescales_residual_;
    float final_decay_;
    Batch weights_;
    Rows<double> weight_squares_;
    Exchange exchange_;
    RecoveryMeter meter_;
    std::unique_ptr<Optimizer> optimizer_;
    std::vector<std::string> notes_;
};

/// The settings that have no effect on a run of this many rounds.
std::vector<std::string> setting_notes(const Settings& settings, const std::vector<Tensor>& tensors, std::size_t rounds,
                                       bool is_lossless);

Metrics exchange_metrics(const LinkBytes& bytes, const Recovery& recovery, const PhaseSeconds& seconds);

/// What to tell the user if the metrics count overflows or clipped values; else empty.
std::string overflow_warning(const Metrics& metrics);

}  // namespace gradwire
