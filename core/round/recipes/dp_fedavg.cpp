#include <fmt/core.h>

#include "core/methods/masks/schemes.h"
#include "core/methods/privacy/accountant.h"
#include "core/round/parts.h"

// What [privacy] adds to any federated algorithm (McMahan et al. 2018). The accountant's premises are these three parts
// together: independent sampling, a bound on each client's term in one sum, and noise in every round.
namespace gradwire {
namespace {

double sampling_chance(const Settings& settings, std::size_t clients) {
    return static_cast<double>(workers_per_round(settings, clients)) / static_cast<double>(clients);
}

/// The one that the user has most likely written.
const char* privacy_key(const Settings& settings) {
    if (settings.has("privacy.noise")) {
        return "privacy.noise";
    }
    return settings.has("privacy.target_epsilon") ? "privacy.target_epsilon" : "privacy.clip";
}

class IndependentClients final : public SampledClients {
public:
    explicit IndependentClients(const RoundContext& run)
        : SampledClients(run), chance_(sampling_chance(run.settings, roster_.workers())) {
        run.settings.refuse_if(
            !run.workload.facts.statistics.empty(), privacy_key(run.settings),
            "but this model's running statistics would leave the clients unclipped. Use group norm in "
            "place of batch norm.");
    }

    void draw(Turn& turn) const override {
        SampledClients::draw(turn);
        turn.steps_anyway = true;  // Weights that stood still would tell that nobody was sampled.
    }

private:
    [[nodiscard]] std::vector<std::uint32_t> sample(const RandomStream& random) const override {
        auto drawn = filtered(indices_below<std::uint32_t>(roster_.machines()),
                              [&](std::uint32_t client) { return random.bits(client) + 1.0 <= chance_ * 0x1p32; });
        if (drawn.size() > roster_.seats()) {
            throw std::runtime_error("a round has sampled more clients than it has room for. Use another seed.");
        }
        return drawn;
    }

    double chance_;
};

class Clip final : public Stage {
public:
    explicit Clip(const Context& context)
        : rule_{.length = context.settings.single("privacy.clip"), .only_shrinks = true},
          squares_(context.memory.scratch<double>(context.memory.slot_count(context.senders), 1)) {}

    [[nodiscard]] Traits traits() const override { return {.is_fused = true}; }
    void alter_all(const Step& step, Batch update) const override {
        step.backend.vectors().sum_squares(update, step.senders.borrow(squares_));
        step.backend.vectors().rescale(update, step.senders.borrow(squares_), rule_, update);
    }

private:
    Rescaling rule_;
    Rows<double> squares_;
};

double noise_of(const Reducer::Context& context) {
    const Settings& settings = context.settings;
    if (settings.has("privacy.noise")) {
        return settings.real("privacy.noise");
    }
    const std::optional<double> noise =
        Accountant::noise_for(settings.real("privacy.target_epsilon"), sampling_chance(settings, context.population),
                              context.rounds, settings.real("privacy.delta"));
    if (!noise) {
        settings.refuse(
            "privacy.target_epsilon",
            fmt::format("but at this delta the accountant cannot go below {:.3g}, with any noise.",
                        Accountant(1, Accountant::most_noise).epsilon(context.rounds, settings.real("privacy.delta"))));
    }
    return *noise;
}

class NoisySum final : public Reducer {
public:
    explicit NoisySum(const Context& context)
        : backend_(context.memory.backend()),
          clip_(context.settings.single("privacy.clip")),
          noise_(noise_of(context)),
          delta_(context.settings.real("privacy.delta")),
          expected_(static_cast<float>(workers_per_round(context.settings, context.population))),
          is_masked_(is_masked(context.settings)),
          updates_(context.memory.scratch(backend_.is_gpu() && !is_masked_ ? context.senders : 1, context.length)),
          sum_(context.memory.scratch(backend_.is_gpu() || is_masked_ ? 0 : 1, context.length)),
          squares_(context.memory.scratch<double>(1, updates_.count)),
          weights_(context.memory.scratch(1, updates_.count)) {
        if (noise_ > 0) {
            accountant_.emplace(sampling_chance(context.settings, context.population), noise_);
        }
        context.memory.keep_on_host("privacy.releases", std::span(&releases_, 1));
        context.memory.keep_on_host("privacy.empty", std::span(&empty_releases_, 1));
    }

    void reduce(const Link& link, std::span<const Reporter> reporters, Batch aggregate) const override {
        if (link.needs_waves() && !reporters.empty()) {
            backend_.vectors().copy(sum_, aggregate);
        } else {
            add_all(link, reporters, aggregate);
        }
        RandomStream random = link.step(link.first_channel()).random;
        random.purpose = Purpose::privacy;
        backend_.vectors().add_normal(aggregate, static_cast<float>(noise_) * clip_, random);
        backend_.vectors().combine(1 / expected_, aggregate, 0, aggregate, aggregate);
        ++releases_;
        empty_releases_ += reporters.empty() ? 1U : 0U;
    }

    [[nodiscard]] Takes takes() const override { return Takes::waves; }
    void take_wave(const Link& link, Group wave) const override {
        if (wave.first == 0) {
            backend_.vectors().fill(sum_, 0);
        }
        for (Reporter one{wave.first, 0, 1}; wave.holds(one.place); ++one.place) {
            add_clipped(link, {&one, 1}, sum_);
        }
    }
    [[nodiscard]] bool takes_first_exchanges() const override { return false; }
    [[nodiscard]] Work work(std::size_t senders) const override {
        return passes(1 + (is_masked_ ? 0 : static_cast<double>(senders)), updates_.length);
    }
    void report(Metrics& metrics) const override {
        metrics["noise_multiplier"] = noise_;
        metrics["empty_rounds"] = static_cast<double>(empty_releases_);
        metrics.erase("recovery_error");  // These would be mostly the clip's and the noise's, and not the codec's.
        metrics.erase("accumulated_error");
        if (accountant_) {
            metrics["epsilon"] = accountant_->epsilon(releases_, delta_);
        }
    }

private:
    void add_all(const Link& link, std::span<const Reporter> reporters, Batch sum) const {
        backend_.vectors().fill(sum, 0);
        if (!is_masked_) {
            for (std::size_t first = 0; first < reporters.size(); first += updates_.count) {
                add_clipped(link, reporters.subspan(first, std::min(updates_.count, reporters.size() - first)), sum);
            }
        } else if (!reporters.empty()) {
            const Channel& channel = link.first_channel();
            channel.codec->decode_mean(link.step(channel), channel.packets, reporters, updates_);
            backend_.vectors().add_rows(updates_, Target::add(sum, static_cast<float>(reporters.size())));
        }
    }

    /// A compressor or a residual can lengthen what the client has clipped. What is not finite has no bound, and counts
    /// as 0.
    void add_clipped(const Link& link, std::span<const Reporter> reporters, Batch sum) const {
        const Batch updates = updates_.rows(0, reporters.size());
        link.reveal(reporters, updates);
        backend_.vectors().sum_squares(updates, squares_.reshaped(updates.count, 1));
        backend_.robust().weigh_clipped(squares_, clip_, weights_.columns(0, updates.count));
        backend_.robust().add_weighted(updates, weights_, sum);
    }

    Backend& backend_;
    float clip_;
    double noise_;
    double delta_;
    float expected_;
    bool is_masked_;
    Batch updates_;
    Batch sum_;  // Of the waves so far.
    Rows<double> squares_;
    Batch weights_;
    std::optional<Accountant> accountant_;
    mutable std::uint64_t releases_ = 0;
    mutable std::uint64_t empty_releases_ = 0;
};

void check_privacy(const Settings& settings) {
    settings.refuse_if(
        !is_federated(settings), privacy_key(settings),
        R"(but privacy is per client, in training.mode = "federated". There "fedsgd" sends a gradient a round.)");
    settings.refuse_if(!settings.has("privacy.noise") && !settings.has("privacy.target_epsilon"), "privacy.clip",
                       "which needs privacy.noise or privacy.target_epsilon. With noise = 0 it only clips.");
    settings.refuse_if(settings.has("privacy.noise") && settings.real("privacy.noise") > 0 &&
                           settings.real("privacy.noise") < Accountant::least_noise,
                       "privacy.noise", "but must be 0, or at least 0.01.");
    settings.refuse_if(
        settings.flag("data.standardize"), "data.standardize",
        "but the mean and deviation of all clients' data are not private. Scale the data by figures that are public.");
    settings.refuse_if(settings.count("network.workers_per_node") > 1, "network.workers_per_node",
                       "but privacy needs each client to be sampled and clipped on its own.");
    settings.refuse_if(
        settings.is("aggregation.scheme", "matrix-mask"), "aggregation.scheme",
        R"(whose errors can lengthen a clipped update, and which hides nothing. Use "secure" or "plain".)");
    settings.refuse_if(
        is_masked(settings) && settings.has("federated.deadline"), "federated.deadline",
        "but under masks a client's time depends on who else is sampled, which privacy's accounting rules out.");
    settings.refuse_if(is_masked(settings) && settings.has("stage.name"), "stage.name",
                       "which could lengthen a clipped update, and under masks the server cannot clip it again.");
}

Part picked_by_privacy(Part part) {
    part.picked = [](const Settings& settings) { return is_private(settings) && is_federated(settings); };
    return part;
}

const RegisteredPart<Cadence> independent_clients{
    picked_by_privacy(
        SampledClients::part("independent-clients", "Each client joins a round on its own, with the same chance.")),
    make_part<IndependentClients>};

const RegisteredPart<Stage> clip_stage{
    {.name = "clip",
     .help = "Shortens a client's whole update to privacy.clip.",
     .key = "privacy.clip",
     .picked = is_private,
     .needs = {{Asset::bounded_senders,
                "privacy needs independently sampled clients who each add one clipped vector to a sum"}},
     .check = check_privacy,
     .rank = -4},
    make_part<Clip>};

const RegisteredPart<Reducer> noisy_sum{
    picked_by_privacy(
        {.name = "noisy-sum",
         .help =
             "Clips each decoded update again, adds normal noise to their sum, and divides by the expected number."}),
    make_part<NoisySum>};

}  // namespace
}  // namespace gradwire
