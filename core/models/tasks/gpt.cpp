#include <fmt/core.h>

#include <cmath>

#include "core/models/tasks/task.h"

namespace gradwire {
namespace {

std::unique_ptr<Task> make_gpt(const TaskContext& context) {
    const Settings model = context.settings.section("model");
    const std::size_t width = model.count("width");
    if (width % model.count("heads") != 0) {
        model.refuse("heads", fmt::format("which does not divide the width of {}.", width));
    }
    const auto norm = [&](const std::string& name) {
        return fmt::format(R"({{ type = "layer-norm", bias = {}, name = "transformer.{}" }})", model.flag("bias"),
                           name);
    };
    const auto linear = [&](const std::string& name, std::size_t units) {
        const double deviation = name.ends_with("c_proj") ? 0.02 / std::sqrt(2 * model.real("depth")) : 0.02;
        return fmt::format(R"({{ type = "linear", units = {}, bias = {}, deviation = {}, name = "transformer.{}" }})",
                           units, model.flag("bias"), deviation, name);
    };
    std::string layers = fmt::format(R"([{{ type = "embedding", width = {}, context = {}, name = "transformer" }},)",
                                     width, model.count("context"));
    for (std::size_t index = 0; index < model.count("depth"); ++index) {
        const std::string block = fmt::format("h.{}.", index);
        layers += fmt::format(R"({{ type = "residual", body = [{}, {}, {{ type = "attention", heads = {} }}, {}] }},)",
                              norm(block + "ln_1"), linear(block + "attn.c_attn", 3 * width), model.count("heads"),
                              linear(block + "attn.c_proj", width));
        layers +=
            fmt::format(R"({{ type = "residual", body = [{}, {}, {{ type = "gelu" }}, {}] }},)", norm(block + "ln_2"),
                        linear(block + "mlp.c_fc", 4 * width), linear(block + "mlp.c_proj", width));
    }
    layers += norm("ln_f") + R"(, { type = "tied-output" }])";
    return make_network_task(context,
                             checked_layer_list(parse_toml_value(layers, Place{model.place_of("name").text()})));
}

const RegisteredTask gpt{
    {.name = "gpt",
     .help = "Predicts the next token of a text: a transformer of GPT-2's form, with nanoGPT's names for its weights.",
     .source = "Radford et al. 2019",
     .options = {Option::integer("depth", 4, Range::between(1, 128), "Blocks of attention and an MLP."),
                 Option::integer("heads", 4, Range::between(1, 4096), "Of each attention."),
                 Option::integer("width", 128, Range::between(1, 65536), "The values of a token."),
                 Option::integer("context", 64, Range::between(1, 65536), "The tokens of an example."),
                 Option::flag("bias", false, "Give linear layers and norms an offset.")},
     .known_as = {{"nanogpt", ""}, {"gpt2", ""}, {"transformer", ""}}},
    make_gpt};

}  // namespace
}  // namespace gradwire
