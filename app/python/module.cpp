#include "app/python/engine.h"
#include "core/base/settings/catalog.h"
#include "core/base/support/version.h"
#include "core/runs/store/store.h"

// python/gradwire/_core.pyi describes what it holds. Settings cross as JSON.
NB_MODULE(_core, module) {
    using namespace gradwire;
    namespace nb = nanobind;
    nb::set_leak_warnings(false);
    const nb::exception<InputError> input_error(module, "InputError", PyExc_ValueError);
    module.attr("version") = program_version();
    module.def("set_up", [](const std::string& folder) {
        installation_folder() = folder;
        load_plugins();
    });
    module.def("default_store", [] { return Store::default_path().string(); });
    python::bind_runs(module);
    python::bind_results(module);
    python::bind_exchange(module);
    python::bind_parts(module);
}
