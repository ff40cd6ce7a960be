#include "core/backend/backend.h"

#include "core/support/error.h"

namespace gradwire {

std::unique_ptr<Backend> make_backend(const std::string& name, std::size_t threads) {
    if (name == "auto" || name == "cpu") {
        return make_cpu_backend(threads);
    }
    throw InputError("this program has no " + name + " backend. Use --backend cpu.");
}

}  // namespace gradwire
