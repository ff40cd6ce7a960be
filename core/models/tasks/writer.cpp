#include "core/models/tasks/writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "core/data/formats/text_file.h"
#include "core/models/tasks/task.h"

namespace gradwire {
namespace {

std::vector<std::string> token_spellings(const Value& description, const Place& place) {
    if (description.find("tokenizer") == nullptr) {
        throw InputError(place, R"(its model reads no text. Train one with model.name = "gpt".)");
    }
    const Settings about(Settings::flatten(description), place);
    if (about.has("characters")) {
        return transformed(about.list("characters"), &Value::text);
    }
    return transformed(indices_below(about.count("vocabulary")),
                       [is_byte = about.is("tokenizer", "bytes")](std::size_t token) {
                           return is_byte ? std::string(1, static_cast<char>(token)) : std::to_string(token) + ' ';
                       });
}

Network described_network(const Value& description, std::size_t vocabulary) {
    const Value layers = checked_layer_list(*description.find("layers"));
    const Value* context = std::get<Value::List>(layers.data).at(0).find("context");
    return {layers, Network::window(static_cast<std::size_t>(context->number()), vocabulary)};
}

std::size_t draw_token(const std::vector<float>& scores, const WritingRequest& request, double uniform) {
    std::vector<std::size_t> order = indices_below(scores.size());
    const std::size_t kept = request.temperature == 0 ? 1 : std::min(request.top_k - 1, scores.size() - 1) + 1;
    std::ranges::partial_sort(order, order.begin() + static_cast<std::ptrdiff_t>(kept), {},
                              [&](std::size_t token) { return std::pair(-scores[token], token); });
    std::vector<double> sums{1};
    for (std::size_t rank = 1; rank < kept; ++rank) {
        sums.push_back(sums.back() + std::exp((scores[order[rank]] - scores[order[0]]) / request.temperature));
    }
    return order[static_cast<std::size_t>(std::ranges::lower_bound(sums, uniform * sums.back()) - sums.begin())];
}

}  // namespace

Writer::Writer(const Value& description, const std::vector<NamedArray>& weights, const Place& place, Backend& backend)
    : backend_(backend),
      spellings_(token_spellings(description, place)),
      spells_numbers_(description.find("tokenizer")->text() == "numbers"),
      network_(described_network(description, spellings_.size())),
      memory_(backend),
      weights_(memory_.scratch(1, total_length(network_.blueprint().weights.tensors))) {
    network_.reserve(memory_, {0, {1}}, {1, {1}});
    backend.upload(match_arrays(weights, {.weights = network_.blueprint().weights.tensors}, place).weights, weights_);
}

std::vector<float> Writer::tokens_of(const std::string& prompt) const {
    std::string spelt = spells_numbers_ ? "" : prompt;
    std::istringstream words(spells_numbers_ ? prompt : "");
    for (std::string word; words >> word;) {
        spelt += std::string(stripped(word, "[],")) + ' ';
    }
    std::vector<float> tokens;
    for (std::string_view rest = spelt; !rest.empty();) {
        const auto token =
            std::ranges::find_if(spellings_, [&](const std::string& one) { return rest.starts_with(one); });
        if (token == spellings_.end()) {
            const auto goes_on = [&](char byte) { return spells_numbers_ ? byte != ' ' : (byte & 0xC0) == 0x80; };
            const std::string_view unknown(rest.begin(), std::find_if_not(rest.begin() + 1, rest.end(), goes_on));
            throw InputError(
                Place{"--prompt"},
                fmt::format("the model has no token for {}. It knows {}.", excerpt(unknown),
                            spells_numbers_ ? fmt::format("the numbers from 0 to {}", spellings_.size() - 1)
                                            : "only the characters of its training text"));
        }
        tokens.push_back(static_cast<float>(token - spellings_.begin()));
        rest.remove_prefix(token->size());
    }
    if (tokens.empty()) {  // Any text may follow the end of a line.
        const auto line_end = std::ranges::find(spellings_, "\n");
        tokens.push_back(line_end == spellings_.end() ? 0 : static_cast<float>(line_end - spellings_.begin()));
    }
    return tokens;
}

/// No token sees a later one, so a short text is padded at its end.
std::vector<float> Writer::scores_after(std::span<const float> tokens) {
    const Pass pass = network_.pass(backend_, {}, 1, weights_, false);
    const Batch input = pass.values(network_.input());
    const std::size_t used = std::min(tokens.size(), input.length);
    std::vector<float> window(input.length);
    std::ranges::copy(tokens.last(used), window.begin());
    backend_.upload(window, input);
    network_.forward(pass);
    return backend_.download(pass.values(network_.output()).columns((used - 1) * spellings_.size(), spellings_.size()));
}

void Writer::write(const WritingRequest& request, FunctionRef<bool(std::string_view)> emit) {
    std::vector<float> tokens = tokens_of(request.prompt);
    bool goes_on = emit(spells_numbers_ && !request.prompt.empty() ? request.prompt + ' ' : request.prompt);
    for (std::size_t i = 0; i < request.length && goes_on; ++i) {
        const std::size_t token =
            draw_token(scores_after(tokens), request, RandomStream{request.seed, Purpose::sampling}.uniform(i));
        tokens.push_back(static_cast<float>(token));
        goes_on = emit(spellings_[token]);
    }
}

}  // namespace gradwire
