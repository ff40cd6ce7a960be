#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <span>

#include "core/base/support/function_ref.h"
#include "core/base/support/stop.h"

namespace gradwire::python {

namespace nb = nanobind;

/// A thread on which the core computes. Python's own threads will not do: they take signals, which oneDNN's stack does
/// not survive, and PyTorch would lose its OpenMP settings on them.
class Engine : Immovable {
public:
    Engine();
    ~Engine();

    /// Waits without the GIL, and meanwhile answers in_python(). A signal handler's exception sets `stop`, and is
    /// thrown once the work has ended.
    void run(FunctionRef<void()> work);

    /// From any thread of the work: calls this on the thread that waits in run(), so that users' code needs no locks
    /// and meets their debugger. An exception comes back as a std::runtime_error with its traceback.
    void in_python(FunctionRef<void()> call) const;

    /// The one whose thread this is.
    static Engine& current();
    /// In a forked process, which has none of its threads.
    [[nodiscard]] bool is_orphan() const;

    StopFlag stop = false;
    bool has_python_parts = false;

private:
    struct Mailbox;

    void serve();

    std::unique_ptr<Mailbox> box_;
    int process_;
    bool is_in_use_ = false;
};

/// A Python object that any thread may let go of.
using Guest = std::shared_ptr<nb::object>;
Guest keep(nb::object object);

using Floats = nb::ndarray<const float, nb::c_contig, nb::device::cpu>;

/// A NumPy array that owns the values.
nb::object to_numpy(std::vector<float> values);
/// Refuses an array of another length.
std::span<const float> values_of(const Floats& array, std::size_t length);

void bind_runs(nb::module_& module);
void bind_results(nb::module_& module);
void bind_exchange(nb::module_& module);
void bind_parts(nb::module_& module);

}  // namespace gradwire::python
