#include <cmath>

#include "app/python/torch_model.h"
#include "core/base/support/hash.h"
#include "core/round/round.h"
#include "core/runs/experiment/experiment.h"

namespace gradwire::python {
namespace {

/// Ranks whose messages torch.distributed carries. A post never waits, and a take waits for its message.
class GuestRanks final : public Ranks {
public:
    explicit GuestRanks(nb::handle peers)
        : peers_(keep(nb::borrow(peers))),
          rank_(nb::cast<std::size_t>(peers.attr("rank"))),
          size_(nb::cast<std::size_t>(peers.attr("size"))) {}

    [[nodiscard]] std::size_t rank() const override { return rank_; }
    [[nodiscard]] std::size_t size() const override { return size_; }
    [[nodiscard]] std::size_t on_this_host() const override { return 1; }
    void post(std::size_t to, std::span<const std::byte> message) override {
        Engine::current().in_python([&] { peers_->attr("post")(to, nb::bytearray(message.data(), message.size())); });
    }
    void progress() override {}
    [[nodiscard]] bool has_unsent() const override { return false; }
    std::optional<Bytes> take(std::size_t from) override {
        Bytes message;
        Engine::current().in_python([&] {
            const auto array = nb::cast<nb::ndarray<const std::uint8_t, nb::c_contig>>(peers_->attr("take")(from));
            const std::span<const std::byte> bytes = std::as_bytes(std::span(array.data(), array.size()));
            message.assign(bytes.begin(), bytes.end());
        });
        return message;
    }
    [[noreturn]] void abort(int /*status*/) override { throw std::runtime_error("another rank has failed."); }

private:
    Guest peers_;
    std::size_t rank_;
    std::size_t size_;
};

/// Rounds up to the aggregate, on gradients that the caller brings. With peers, this process is one of the workers.
class Exchange : Immovable {
public:
    Exchange(const Shapes& shapes, const std::string& tables, std::size_t threads, nb::handle peers)
        : tensors_(laid_out(shapes)), ranks_(peers.is_none() ? nullptr : std::make_unique<GuestRanks>(peers)) {
        const Experiment experiment = make_experiment(parse_json(tables, Place{"Exchange"}), "Exchange");
        const Settings& settings = experiment.setups.front().settings;
        refuse_what_needs_weights(settings);
        notes_ = experiment.notes;
        std::string described = settings.nested().toml() + std::to_string(experiment.seeds.front());
        for (const Tensor& tensor : tensors_) {
            described += tensor.name + Value{transformed(tensor.shape, Value::whole)}.toml();
        }
        signature_ = fingerprint(described + (ranks_ ? std::to_string(ranks_->rank()) : ""));
        Workload workload =
            Workload::recorded(tensors_, settings.count("training.workers"), settings.count("training.rounds"));
        workload.ends_at_aggregate = true;
        engine_.run([&] {
            backend_ = make_cpu_backend(threads);
            memory_ = std::make_unique<RunMemory>(*backend_);
            courier_ = std::make_unique<Courier>(ranks_.get(), *memory_);
            round_ = std::make_unique<Round>(settings, workload, experiment.seeds.front(), *memory_, *courier_);
        });
        std::ranges::copy(round_->notes(), std::back_inserter(notes_));
    }

    ~Exchange() {
        if (engine_.is_orphan()) {  // Its threads are not there to be joined.
            [[maybe_unused]] const Backend* abandoned = backend_.release();
        }
    }

    /// `gradients` has a list of tensors for each of this process's workers. Returns the flat aggregate.
    nb::object reduce(const std::vector<std::vector<Floats>>& gradients) {
        std::vector<float> aggregate;
        engine_.run([&] {
            const Batch rows = courier_->own(round_->gradients().count).own(round_->gradients());
            backend_->for_each_group(rows.count, [&](Group worker) {
                for (std::size_t index = 0; index < tensors_.size(); ++index) {
                    const Tensor& tensor = tensors_[index];
                    backend_->upload(values_of(gradients.at(worker.first).at(index), tensor.length()),
                                     worker.own(rows).columns(tensor.offset, tensor.length()));
                }
            });
            round_->run(rounds + 1, !ranks_);  // On ranks, measuring would gather every gradient in full.
            ++rounds;
            aggregate = backend_->download(round_->flow().aggregate());
        });
        return to_numpy(std::move(aggregate));
    }

    Metrics metrics() {
        Metrics all;
        if (ranks_) {
            courier_->report(0, all);
        } else if (rounds != 0) {
            engine_.run([&] { all = round_->metrics({rounds}); });
        }
        return all;
    }

    /// Views of what lasts from round to round, which keep `self` alive.
    [[nodiscard]] nb::dict states(nb::handle self) const {
        nb::dict views;
        for (const RunMemory::State& state : memory_->states()) {
            if (state.name != "weights" && state.bytes != 0) {
                const Group rows =
                    state.holding == Holding::by_sender ? courier_->own(state.rows) : Group{0, state.rows};
                const std::size_t row_bytes = state.bytes / state.rows;
                views[state.name.c_str()] = nb::ndarray<nb::numpy, std::uint8_t>(state.data + (rows.first * row_bytes),
                                                                                 {rows.count * row_bytes}, self)
                                                .cast();
            }
        }
        return views;
    }

    [[nodiscard]] const std::string& signature() const { return signature_; }
    [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

    std::size_t rounds = 0;

private:
    static void refuse_what_needs_weights(const Settings& settings) {
        settings.refuse_if(takes_local_steps(settings), "method.name",
                           "whose workers step on their own, but an exchange has only gradients. Use gradwire.train.");
        settings.refuse_if(any_part(recipe_of(settings), &Part::alters_training), "method.name",
                           "which takes its own step, but an exchange has only gradients. Use gradwire.train.");
    }

    std::vector<Tensor> tensors_;
    std::unique_ptr<GuestRanks> ranks_;
    std::vector<std::string> notes_;
    std::string signature_;
    Engine engine_;
    std::unique_ptr<Backend> backend_;
    std::unique_ptr<RunMemory> memory_;
    std::unique_ptr<Courier> courier_;
    std::unique_ptr<Round> round_;
};

}  // namespace

void bind_exchange(nb::module_& module) {
    nb::class_<Exchange>(module, "Exchange")
        .def(nb::init<const Shapes&, const std::string&, std::size_t, nb::handle>(), nb::arg("shapes"),
             nb::arg("tables"), nb::arg("threads"), nb::arg("peers").none())
        .def("reduce", &Exchange::reduce)
        .def("metrics", &Exchange::metrics)
        .def("states", [](const Exchange& self) { return self.states(nb::find(self)); })
        .def_prop_ro("signature", &Exchange::signature)
        .def_prop_ro("notes", &Exchange::notes)
        .def_rw("rounds", &Exchange::rounds);
}

}  // namespace gradwire::python
