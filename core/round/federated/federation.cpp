#include <fmt/core.h>

#include <cmath>
#include <numeric>
#include <utility>

#include "core/base/support/text.h"
#include "core/methods/masks/schemes.h"
#include "core/methods/optimizers/schedule.h"
#include "core/round/exchange/leakage_meter.h"
#include "core/round/federated/accounts.h"
#include "core/round/federated/local_training.h"
#include "core/round/federated/mean_meter.h"
#include "core/round/federated/server_rule.h"
#include "core/round/pipeline.h"

namespace gradwire {
namespace {

/// The federated round:
///
///     download → local work → encode → wire → decode and aggregate → update
class Federation final : public Rounds {
public:
    explicit Federation(const RoundsContext& context)
        : backend_(context.memory.backend()),
          courier_(context.courier),
          task_(context.task),
          facts_(context.facts),
          schedule_(context.settings, context.rounds),
          roster_(context.settings, facts_.share_sizes, facts_.smallest_batch, context.seed),
          accounts_(context.settings, roster_, facts_.flops_per_example, context.memory),
          two_way_(context.settings.flag("compression.two_way")),
          base_rate_(context.settings.real("optimizer.learning_rate")),
          residuals_follow_rate_(context.settings.is("compression.rescale_residual", "false")),
          weights_(context.memory.state("weights", 1, total_length(facts_.weights))),
          weight_squares_(context.memory.scratch<double>(1, 1)),
          model_(add_part(context, "weights", facts_.weights, weights_, feedback_of(context.settings))),
          meter_(model_.up, context.memory),
          leakage_(weights_.length, context.memory),
          local_(context, roster_),
          server_(context.settings, weights_.length, context.memory) {
        if (context.settings.is("federated.algorithm", "scaffold")) {
            // cᵢ moves only by what its packets decode to, which is an error feedback of its own.
            control_ = &add_part(context, "control", facts_.weights,
                                 context.memory.state("control", 1, weights_.length), Feedback::none);
        }
        if (!facts_.statistics.empty()) {
            statistics_ = &add_part(context, "statistics", {{"all", {total_length(facts_.statistics)}, 0}},
                                    context.task.kept_statistics(), {});
        }
        context.memory.keep_on_host("evaluated_examples", std::span(&evaluated_examples_, 1));
        accounts_.open(parts_.size(), context.memory);
        courier_.deal(roster_.clients(), true);
        note(context);
    }

    [[nodiscard]] Batch weights() const override { return weights_; }
    [[nodiscard]] const std::vector<std::string>& notes() const override { return notes_; }

    void train(std::size_t round, bool measured, PhaseSeconds& /*timed*/) override {
        Cohort cohort = roster_.draw(round);
        if (cohort.members.size() + cohort.dropouts.size() < model_.up.link().first_channel().traits.least_senders) {
            cohort = {};
        }
        const auto rate = static_cast<float>(schedule_.rate(round));
        std::vector<float> weights;
        for (const auto* clients : {&cohort.members, &cohort.dropouts}) {
            std::ranges::transform(*clients, std::back_inserter(weights), [&](std::uint32_t client) {
                return control_ != nullptr ? 1 : static_cast<float>(roster_.share(client));
            });
        }
        model_.up.set_unit(residual_unit(round));
        for (Part& part : parts_) {
            part.down.publish(round);
            part.up.link().prepare(round, weights);
            part.up.link().open();
        }
        if (!cohort.members.empty()) {
            work_locally(round, rate, cohort.members);
        }
        std::vector<Reporter> reporters = courier_.leads() ? accounts_.settle(cohort, parts_) : std::vector<Reporter>();
        courier_.announce(reporters);
        first_place_ = reporters.empty() ? std::nullopt : std::optional(reporters.front().place);
        if (!reporters.empty()) {
            update(round, rate, reporters, cohort.members);
        }
        if (measured) {
            courier_.collect();
        }
    }

    void gather_statistics(std::size_t /*round*/) override {
        if (statistics_ != nullptr) {
            backend_.vectors().copy(task_.kept_statistics(), task_.mean_statistics());
        }
    }

    Metrics metrics(std::size_t round, const PhaseSeconds& /*timed*/) override {
        const Accounts::Totals& totals = accounts_.totals();
        backend_.vectors().sum_squares(weights_, weight_squares_);
        const auto real = [](std::uint64_t count) { return static_cast<double>(count); };
        Metrics metrics = exchange_metrics({totals.bytes_up, totals.bytes_down, totals.bytes_up + totals.bytes_down},
                                           meter_.read(), totals.seconds);
        metrics.insert({{"weight_norm", std::sqrt(backend_.download(weight_squares_).front())},
                        {"learning_rate", schedule_.rate(round)},
                        {"clients_reporting", real(totals.reporting)},
                        {"dropouts", real(totals.dropouts)},
                        {"late_clients", real(totals.late)},
                        {"empty_rounds", real(round - totals.updates)}});
        if (two_way_) {
            metrics["reply_error"] = model_.down.reply_error();
        }
        const std::uint64_t examples = totals.examples - std::exchange(evaluated_examples_, totals.examples);
        if (const double loss = local_.take_loss(); facts_.epochs_per_round > 0) {
            metrics["epoch"] =
                real(totals.examples) / real(std::reduce(facts_.share_sizes.begin(), facts_.share_sizes.end()));
            if (examples != 0) {
                metrics["train_loss"] = loss / real(examples);
            }
        }
        leakage_.report(metrics);
        if (const std::optional<WireLoad> wire = accounts_.wire_load()) {
            wire->report(metrics);
        }
        for (const Part& part : parts_) {
            part.up.link().first_channel().codec->report(metrics);
            if (const std::uint64_t overflows = part.up.link().overflows() + part.down.reply().overflows();
                overflows != 0) {
                metrics["overflows"] += real(overflows);
            }
        }
        return metrics;
    }

    void inspect(Inspection& inspection) override {
        if (first_place_) {
            leakage_.inspect(model_.up.link(), model_.up.messages().row(*first_place_), *first_place_, inspection);
        }
    }

private:
    /// Clients send changes of the weights, which shrink with the rate. A residual that did not would swamp them.
    [[nodiscard]] float residual_unit(std::size_t round) const {
        return residuals_follow_rate_ ? static_cast<float>(schedule_.rate(round) / base_rate_) : 1;
    }

    /// A part without a feedback, not even none, is never compressed.
    Part& add_part(const RoundsContext& context, const std::string& name, const std::vector<Tensor>& tensors,
                   Batch shared, std::optional<Feedback> feedback) {
        Settings settings = feedback ? context.settings : statistics_settings(context.settings);
        if (name == "weights" && feedback == Feedback::none) {  // Only SCAFFOLD's variates feed their error back.
            settings.set("compression.contract", Value{false});
        }
        const bool is_coded = feedback || settings.is("aggregation.scheme", "secure");
        const auto seed_of = [&](std::uint32_t direction) {
            return RandomStream{context.seed, Purpose::codec, direction, static_cast<std::uint32_t>(parts_.size())}
                .digest();
        };
        // An uplink's rows change hands between rounds, and a downlink's is the server's.
        const auto rules_of = [](Feedback kind) { return Senders::Rules{.feedback = kind, .holding = Holding::alike}; };
        const Link::Setup up{.settings = settings,
                             .tensors = tensors,
                             .compresses = is_coded,
                             .rules = rules_of(feedback.value_or(Feedback::none)),
                             .seed = seed_of(0),
                             .name = name + ".up",
                             .courier = courier_};
        // Random-k's shared coordinates are the only ones that the mean has.
        const bool shares_coordinates = std::ranges::any_of(tensors, [&](const Tensor& tensor) {
            return options_for(settings.section("compression"), tensor.name).flag("shared_seed");
        });
        Settings of_reply = settings;
        of_reply.set("compression.replies", Value{true});
        // Whatever the reply lost of c would never be made up for, so the server always keeps a residual of that.
        const Link::Setup down{.settings = of_reply,
                               .tensors = tensors,
                               .compresses = feedback && two_way_,
                               .rules = rules_of(name == "control" ? Feedback::vanilla : feedback_of(settings)),
                               .seed = seed_of(shares_coordinates ? 0 : 1),
                               .name = name + ".down",
                               .courier = courier_};
        return parts_.emplace_back(
            Part{{up, roster_.clients(), roster_.per_round(), context.memory}, {down, shared, context.memory}});
    }

    void note(const RoundsContext& context) {
        notes_ = setting_notes(context.settings, facts_.weights, context.rounds, !model_.up.link().is_lossy());
        if (const std::size_t idle = roster_.idle_clients(); idle != 0) {
            notes_.push_back(fmt::format(
                "{} of {} have {} with seed {}, and sit out every round", idle, counted(roster_.clients(), "client"),
                facts_.smallest_batch == 1 ? "no examples" : "too few examples for batch norm", context.seed));
        }
    }

    void work_locally(std::size_t round, float rate, std::span<const std::uint32_t> members) {
        LocalTraining::Round work{round, rate, members, model_.down.received(), model_.up.messages()};
        if (control_ != nullptr) {
            work.control = control_->down.received();
            work.control_changes = control_->up.messages();
        }
        if (statistics_ != nullptr) {
            work.statistics = statistics_->down.received();
            work.new_statistics = statistics_->up.messages();
        }
        local_.seat(members);
        courier_.for_each_own(backend_, members, [&](Group group) {
            local_.train(work, group);
            for (const Part& part : parts_) {
                part.up.send(group, members);
            }
        });
        for (const Part& part : parts_) {
            courier_.send_up(part.up.link().sent_packets(), members);
        }
    }

    void measure_leakage(const Reporter& first) const {
        courier_.owns(first.client)
            ? leakage_.measure(model_.up.link(), model_.up.messages().row(first.place), first.place)
            : leakage_.forget();
    }

    void update(std::size_t round, float rate, std::vector<Reporter> reporters, std::span<const std::uint32_t> cohort) {
        VectorOps& vectors = backend_.vectors();

        if (statistics_ != nullptr) {
            statistics_->up.receive(reporters, cohort);
            statistics_->down.update(round, 1, [&](Batch all) { vectors.copy(statistics_->up.mean(), all); });
        }
        if (control_ != nullptr) {  // SCAFFOLD's means are unweighted, and c += ΣΔcᵢ/N.
            std::ranges::for_each(reporters, [](Reporter& reporter) { reporter.weight = 1; });
            control_->up.receive(reporters, cohort);
            for (const Reporter& reporter : reporters) {
                if (courier_.owns(reporter.client)) {
                    control_->up.add_decoded(reporter.place, local_.control_of(reporter.client));
                }
            }
            const float share = static_cast<float>(reporters.size()) / static_cast<float>(roster_.clients());
            control_->down.update(round, share, [&](Batch c) { vectors.combine(1, c, share, control_->up.mean(), c); });
        }
        model_.up.receive(reporters, cohort);
        meter_.measure(reporters, cohort);
        measure_leakage(reporters.front());
        const auto step_of = [&](Batch x) {
            return server_.step(model_.up.mean(), x, rate, accounts_.totals().updates + 1);
        };
        const float descent = std::visit([](const auto& rule) { return rule.descent.rate; }, step_of(weights_));
        model_.down.update(round, -descent * residual_unit(round), [&](Batch x) { vectors.take_step(step_of(x)); });
        if (courier_.leads()) {
            accounts_.record_update(parts_);
        }
    }

    Backend& backend_;
    Courier& courier_;
    const Task& task_;
    const TaskFacts& facts_;
    Schedule schedule_;
    Roster roster_;
    Accounts accounts_;
    bool two_way_;
    double base_rate_;
    bool residuals_follow_rate_;
    Batch weights_;
    Rows<double> weight_squares_;
    std::list<Part> parts_;
    Part& model_;
    Part* control_ = nullptr;
    Part* statistics_ = nullptr;
    MeanMeter meter_;
    LeakageMeter leakage_;
    LocalTraining local_;
    ServerRule server_;
    std::uint64_t evaluated_examples_ = 0;
    std::optional<std::size_t> first_place_;  ///< Of the last round's reporters.
    std::vector<std::string> notes_;
};

}  // namespace

std::unique_ptr<Rounds> make_federated_rounds(const RoundsContext& context) {
    return std::make_unique<Federation>(context);
}

}  // namespace gradwire
