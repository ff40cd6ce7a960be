#include "core/methods/attacks/attack.h"

namespace gradwire {
namespace {

void check_attack(const Settings& settings) {
    settings.refuse_if(settings.is("training.mode", "embedding"), "attack.kind",
                       "but in embedding mode the workers are parts of one loss.");
    settings.refuse_if(settings.count("attack.workers") % settings.count_or("network.workers_per_node", 1) != 0,
                       "attack.workers", "but whole machines attack. Give a multiple of network.workers_per_node.");
}

const bool no_attack = add_method(attacks, {.name = "none", .help = "Every worker is honest."});

}  // namespace

bool Attack::add(Method method, Part part, RegisteredPart<Attack>::Factory* factory) {
    part.name = method.name;
    part.key = "attack.kind";
    part.check = check_attack;
    part.family = &attacks;
    const RegisteredPart<Attack> registered(part, factory);
    method.options.insert(method.options.begin(),
                          Option::integer("workers", 1, Range::between(0, 65535), "How many attack: the last ones."));
    method.parts = {method.name};
    return add_method(attacks, method);
}

}  // namespace gradwire
