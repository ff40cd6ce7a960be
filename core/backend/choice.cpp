#include "core/backend/choice.h"

#include <fmt/core.h>

#include "core/backend/module.h"
#include "core/base/support/text.h"

namespace gradwire {

#ifdef GRADWIRE_WITHOUT_CPU
std::unique_ptr<Backend> make_cpu_backend(std::size_t /*threads*/) {
    throw BackendUnavailable("cpu", "this program was built without it.");
}
#endif

std::string BackendChoice::text() const {
    return fmt::format("{} backend: {}, {} of memory", backend->name(), backend->device(),
                       bytes_text(static_cast<double>(backend->memory_bytes())));
}

std::string BackendChoice::explained_text() const {
    return why_no_gpu.empty() ? text() : text() + ". No GPU is used: " + why_no_gpu;
}

const std::vector<std::string>& backend_names() {
    static const std::vector<std::string> names{"auto", "cuda", "cpu", "reference"};
    return names;
}

BackendChoice choose_backend(const std::string& name, std::size_t threads) {
    if (name == "cuda") {
        return {make_cuda_backend()};
    }
    if (name == "cpu") {
        return {make_cpu_backend(threads)};
    }
    if (name == "reference") {
        return {make_reference_backend()};
    }
    if (name != "auto") {
        throw InputError(fmt::format("there is no backend {}. Use {}.", one_line(name), alternatives(backend_names())));
    }
    try {
        return {make_cuda_backend()};
    } catch (const BackendUnavailable& no_gpu) {
        try {
            return {make_cpu_backend(threads), no_gpu.reason, !no_gpu.is_ordinary};
        } catch (const BackendUnavailable&) {
            return {make_reference_backend(), no_gpu.reason, !no_gpu.is_ordinary};
        }
    }
}

}  // namespace gradwire
