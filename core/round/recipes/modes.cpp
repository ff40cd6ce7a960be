#include <array>
#include "core/base/settings/catalog.h"

namespace gradwire {
namespace {

const std::array known_modes{
    add_method(modes,
               {.name = "data-parallel", .parts = {"every-step", "gradient", "parameter-server", "mean", "optimizer"}}),
    add_method(modes, {.name = "federated",
                       .parts = {"sampled-clients", "local-steps", "client-links", "weighted-mean", "add-change"}}),
    add_method(modes, {.name = "embedding", .parts = {"every-step", "lookups", "row-owners", "sum", "optimizer"}})};

}  // namespace
}  // namespace gradwire
