#include "core/base/support/files.h"
#include "core/data/text/corpus.h"
#include "core/runs/experiment/keys.h"

namespace gradwire {

std::vector<Option> text_options() {
    const Condition text{reads_text, "for a model of text"};
    const Condition own_text{[](const Settings& s) { return reads_text(s) && s.has("data.path"); },
                             "for a model of text, with data.path"};
    const Condition untokenized{
        [](const Settings& s) { return reads_text(s) && !(s.has("data.path") && holds_tokens(s.text("data.path"))); },
        "for a model of text that is not tokenized yet"};
    Option tokenizer = Option::choice("data.tokenizer", {"characters", "bytes"}, "What a token is.");
    const std::string advice =
        "For a tokenizer of your own, give its ids as data.path: numpy.save(\"tokens.npy\", "
        "tokenizers.Tokenizer.from_file(…).encode(text).ids).";
    tokenizer.hints = {{".json", advice},
                       {"gpt2", advice},
                       {"bpe", advice},
                       {"char", R"("characters")"},
                       {"chars", R"("characters")"}};
    return {tokenizer.only(untokenized),
            Option::text("data.text_field", "", R"(The field of JSON lines that holds the text; by default "text".)")
                .only(own_text),
            Option::integer("data.vocabulary", {}, Range::between(1, 1 << 24),
                            "How many different tokens a file of tokens may have; by default its largest, and 1.")
                .only(own_text),
            Option::integer("data.test_tokens", 200'000, Range::between(1, 4e9),
                            "A longer test or validation text is judged by so many, in windows at even distances.")
                .or_word("all")
                .only(text)};
}

const Method& text_defaults() {
    static const Method defaults{.name = "text",
                                 .presets = {{"data.name", {std::string("dictionary")}},
                                             {"optimizer.name", {std::string("adamw")}},
                                             {"training.batch_size", Value::whole(4)},
                                             {"federated.local_steps", Value::whole(10)}},
                                 .without = {"data.format", "data.header", "data.label", "data.ignore", "data.task",
                                             "data.standardize", "data.train_limit", "data.augment"}};
    return defaults;
}

}  // namespace gradwire
