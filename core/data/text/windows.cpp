#include "core/data/text/windows.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/support/text.h"

namespace gradwire {
namespace {

struct Passage {
    std::size_t begin = 0;
    std::size_t length = 0;

    /// Of those that begin at multiples of the context.
    [[nodiscard]] std::size_t windows(std::size_t context) const { return length == 0 ? 0 : (length - 1) / context; }
    Passage cut_off_after(std::size_t kept) { return {begin + kept, std::exchange(length, kept) - kept}; }
};

std::size_t windows_in(const std::vector<Passage>& passages, std::size_t context) {
    return sum_of(passages, [&](const Passage& passage) { return passage.windows(context); });
}

std::uint32_t place32(std::size_t place) { return static_cast<std::uint32_t>(place); }

/// Adds the passages' windows, or `most` of them at even distances. Returns how many.
std::size_t hold_out(const std::vector<Passage>& passages, std::size_t context, std::size_t most,
                     std::vector<std::uint32_t>& starts) {
    const std::size_t all = windows_in(passages, context);
    const std::size_t count = std::min(all, most);
    std::size_t before = 0;
    for (std::size_t i = 0, passage = 0; i < count; ++i) {
        const std::size_t window = i * all / count;
        while (window >= before + passages[passage].windows(context)) {
            before += passages[passage++].windows(context);
        }
        starts.push_back(place32(passages[passage].begin + ((window - before) * context)));
    }
    return count;
}

/// The text is dealt in turn, in pieces of at least 16 windows; a full batch takes single windows in turn.
void deal_text(const Passage& text, std::size_t workers, std::size_t context, bool is_full, Windows& windows) {
    const std::size_t all = text.windows(context);
    const std::size_t starts = text.length - context;
    const std::size_t pieces = std::max<std::size_t>(starts / (workers * 16 * context), 1);
    const std::size_t piece = is_full ? context : starts / (workers * pieces);
    windows.run_length = place32(is_full ? 1 : piece);
    windows.run_distance = place32(workers * piece);
    for (std::size_t worker = 0; worker < workers; ++worker) {
        windows.shares.push_back((all / workers) + (worker < all % workers ? 1 : 0));
        windows.share_begins.push_back(place32(worker * piece));
        windows.share_sizes.push_back(place32(is_full ? windows.shares.back() : pieces * piece));
    }
}

void give_to_owners(const std::vector<Passage>& texts, std::size_t context, bool is_full, Windows& windows) {
    windows.run_distance = place32(is_full ? context : 1);
    for (const Passage& text : texts) {
        windows.shares.push_back(text.windows(context));
        windows.share_begins.push_back(place32(text.begin));
        windows.share_sizes.push_back(
            place32(is_full ? text.windows(context) : text.length - std::min(text.length, context)));
    }
}

void require_windows(const Settings& settings, const std::string& key, const std::string& part,
                     const std::vector<Passage>& passages, std::size_t context, std::size_t needed) {
    if (windows_in(passages, context) < needed) {
        settings.refuse(settings.has(key) ? key : "data.name",
                        fmt::format("whose {} has {}: too few for {} of {} and the token after. Give more text, or "
                                    "use a shorter context.",
                                    part, counted(sum_of(passages, &Passage::length), "token"),
                                    counted(needed, "window"), context));
    }
}

}  // namespace

Windows::Windows(const Settings& settings, const Corpus& corpus, std::size_t context) : notes(corpus.notes) {
    const bool is_natural = settings.is("data.partition", "natural");
    settings.refuse_if(!is_natural && !settings.is("data.partition", "iid"), "data.partition",
                       R"(but a text has no classes to deal by. Use "iid", or "natural" for its files or clients.)");
    settings.refuse_if(corpus.owners.size() > 65536, "data.partition",
                       "but the text has more than 65,536 owners, the limit.");
    const double validated = settings.real("data.validation");
    std::vector<Passage> train;
    std::vector<Passage> validation;
    std::vector<Passage> test;
    for (std::size_t begin = 0; const Corpus::Owner& owner : corpus.owners) {
        Passage& text = train.emplace_back(Passage{std::exchange(begin, begin + owner.tokens), owner.tokens});
        if (corpus.test.count() == 0) {
            test.push_back(text.cut_off_after(text.length * 9 / 10));
        }
        validation.push_back(text.cut_off_after(
            text.length - static_cast<std::size_t>(std::llround(validated * static_cast<double>(text.length)))));
    }
    if (test.empty()) {
        test.push_back({0, corpus.test.count()});
        require_windows(settings, "data.test_path", "text", test, context, 1);
    }
    require_windows(settings, "data.path", "training text", train, context, settings.count_or("training.workers", 1));
    require_windows(settings, "data.path", "last tenth, which is the test text,", test, context, 1);
    require_windows(settings, "data.validation", "part of the text", validation, context, validated > 0 ? 1 : 0);

    const bool is_full = settings.is("training.batch_size", "full");
    is_natural ? give_to_owners(train, context, is_full, *this)
               : deal_text(train.front(), settings.count("training.workers"), context, is_full, *this);
    const std::size_t most = settings.is("data.test_tokens", "all")
                                 ? SIZE_MAX
                                 : std::max<std::size_t>(settings.count("data.test_tokens") / context, 1);
    validation_count = hold_out(validation, context, most, held_out);
    const std::size_t tested = hold_out(test, context, most, held_out);
    if (const std::size_t all = windows_in(test, context); settings.has("data.path")) {
        notes.insert(
            notes.begin(),
            fmt::format("{}: {} to train and {} to test{}, {} different {}{}.", settings.text("data.path"),
                        counted(sum_of(train, &Passage::length), "token"), sum_of(test, &Passage::length),
                        tested < all ? fmt::format(" (of which data.test_tokens takes {})", tested * context) : "",
                        corpus.vocabulary, corpus.tokenizer, is_natural ? ", " + counted(train.size(), "client") : ""));
    }
}

}  // namespace gradwire
