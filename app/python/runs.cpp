#include <fmt/core.h>

#include "app/python/torch_model.h"
#include "core/analysis/search/search.h"
#include "core/backend/choice.h"
#include "core/base/support/stopwatch.h"
#include "core/base/support/text.h"
#include "core/runs/running/runner.h"

namespace gradwire::python {
namespace {

class PythonListener final : public RunListener {
public:
    PythonListener(const Engine& engine, nb::handle listener) : engine_(engine), listener_(listener) {}

    void on_event(const std::string& text) override { tell("event", text); }
    void on_warning(const std::string& text) override { tell("warning", text); }
    void on_progress(const Progress& progress) override {
        if (since_progress_.seconds() >= 0.1) {
            since_progress_.lap();
            tell("progress", progress.text());
        }
    }

private:
    void tell(const char* method, const std::string& text) const {
        engine_.in_python([&] { listener_.attr(method)(nb::bytes(text.data(), text.size())); });
    }

    const Engine& engine_;
    nb::handle listener_;
    Stopwatch since_progress_;
};

/// What `gradwire.run` asks for.
struct Order {
    explicit Order(const std::string& json) : values(parse_json(json, Place{"experiment"})) {}

    [[nodiscard]] const Value& operator[](std::string_view key) const { return *values.find(key); }

    [[nodiscard]] std::vector<std::string> assignments() const {
        return transformed(std::get<Value::Table>((*this)["set"].data),
                           [](const Entry& entry) { return entry.key + '=' + entry.value.toml(); });
    }

    [[nodiscard]] Experiment experiment() const {
        const Value& source = (*this)["experiment"];
        return source.as<std::string>() == nullptr ? make_experiment(source, "experiment", assignments())
                                                   : load_experiment(find_experiment(source.text()), assignments());
    }

    [[nodiscard]] SearchRequest search() const {
        SearchRequest request{(*this)["experiment"], "experiment", assignments(), (*this)["target"].text(),
                              (*this)["budget"].text()};
        if (request.document.as<std::string>() != nullptr) {
            request.file = find_experiment(request.document.text());
            request.document = parse_toml(read_experiment_text(request.file), request.file.string());
        }
        return request;
    }

    [[nodiscard]] RunOptions options() const {
        const std::map<std::string, KeepState> states{
            {"some", KeepState::some}, {"all", KeepState::all}, {"none", KeepState::none}};
        return {.rerun = std::get<bool>((*this)["rerun"].data), .keep_state = states.at((*this)["keep_state"].text())};
    }

    Value values;
};

std::unique_ptr<Backend> backend_for(const Order& order, const Experiment& experiment, bool has_model,
                                     RunListener& listener) {
    const auto threads = static_cast<std::size_t>(order["threads"].number());
    if (has_model) {
        return make_cpu_backend_in_turns(threads);
    }
    const bool needs_host = std::ranges::any_of(experiment.setups, [](const Setup& setup) {
        return setup.settings.has("stage.name") || setup.settings.has("aggregation.digest");
    });
    const std::string name = order["backend"].text();
    BackendChoice choice = choose_backend(needs_host && name == "auto" ? "cpu" : name, threads);
    if (choice.missed_a_gpu) {
        listener.on_warning(choice.explained_text());
    }
    return std::move(choice.backend);
}

RunOutcome run_order(Engine& engine, const std::string& json, nb::handle observer, nb::handle model) {
    const Order order(json);
    const bool has_model = !model.is_none();
    Inputs inputs;
    if (has_model) {
        inputs.guest = std::make_shared<TorchModel>(model);
    }
    PythonListener listener(engine, observer);
    RunOutcome outcome;
    engine.run([&] {
        const Experiment experiment = order.experiment();
        std::ranges::for_each(experiment.notes, [&](const std::string& note) { listener.on_warning("note: " + note); });
        const std::unique_ptr<Backend> backend = backend_for(order, experiment, has_model, listener);
        Plan plan = make_plan(experiment, *backend, Aim::run, std::move(inputs));
        Store store(order["db"].text(), Store::Open::or_create);
        listener.on_event(fmt::format("{}: {} on the {} backend, stored in {}", one_line(experiment.name),
                                      counted(run_count(experiment, contest_names(plan)), "run"), backend->name(),
                                      store.path().string()));
        RunOptions options = order.options();
        options.side_by_side = !has_model && !engine.has_python_parts;  // They all wait for one thread.
        outcome = run_plan(plan, store, *backend, options, listener, engine.stop);
    });
    return outcome;
}

/// The runs, the verdict and the winner, as JSON.
std::string search_order(Engine& engine, const std::string& json, nb::handle observer) {
    const Order order(json);
    PythonListener listener(engine, observer);
    SearchResult result;
    engine.run([&] {
        const std::unique_ptr<Backend> backend = backend_for(order, order.experiment(), false, listener);
        Store store(order["db"].text(), Store::Open::or_create);
        SearchRequest request = order.search();
        request.allows_side_by_side = [&] { return !engine.has_python_parts; };
        result = search(request, store, *backend, listener, engine.stop).value_or(SearchResult{});
    });
    return to_json(
        {Value::Table{{"runs", {transformed(result.runs, [](const RunRecord& run) { return Value{run.id}; })}},
                      {"table", {result.table.render(TableFormat::text)}},
                      {"verdict", {join(result.verdict, " ")}},
                      {"winner", {result.winner}}}},
        false);
}

}  // namespace

void bind_runs(nb::module_& module) {
    nb::class_<RunOutcome>(module, "Outcome")
        .def_ro("runs", &RunOutcome::runs)
        .def_ro("failures", &RunOutcome::failures)
        .def_ro("selections", &RunOutcome::selections);
    nb::class_<Engine>(module, "Engine")
        .def(nb::init<>())
        .def("stop", [](Engine& engine) { return engine.stop.exchange(true); })
        .def_prop_ro("is_stopped", [](const Engine& engine) { return engine.stop.load(); })
        .def("run", run_order, nb::arg("order"), nb::arg("listener"), nb::arg("model").none())
        .def("search", search_order);
}

}  // namespace gradwire::python
