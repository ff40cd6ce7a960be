#include <fmt/core.h>

#include <cmath>

#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"
#include "core/data/text/windows.h"
#include "core/models/networks/network.h"
#include "core/models/tasks/batching.h"
#include "core/models/tasks/feed.h"

namespace gradwire {
namespace {

class TextFeed final : public Feed {
public:
    TextFeed(const TaskContext& context, std::size_t window)
        : backend_(context.memory.backend()),
          window_(window),
          corpus_(context.inputs.corpus(context.settings)),
          windows_(context.settings, corpus_, window) {
        facts_ = {.input = Network::window(window, corpus_.vocabulary),
                  .outputs = corpus_.vocabulary,
                  .outputs_text = fmt::format("the text has {} different tokens", corpus_.vocabulary),
                  .shares = windows_.shares,
                  .validation_count = windows_.validation_count,
                  .test_count = windows_.held_out.size() - windows_.validation_count,
                  .loss_unit = 1 / static_cast<double>(window),
                  .fingerprint = corpus_.fingerprint,
                  .notes = windows_.notes};
        const auto idle = std::ranges::find(windows_.shares, 0);
        if (idle != windows_.shares.end() && !is_federated(context.settings)) {
            const Corpus::Owner& owner = corpus_.owners.at(static_cast<std::size_t>(idle - windows_.shares.begin()));
            context.settings.refuse(
                "data.partition",
                fmt::format(
                    R"(but {} has only {}, too few to train on a window of {}. Only mode = "federated" allows that.)",
                    excerpt(owner.name), counted(owner.tokens, "token"), window));
        }
    }

    [[nodiscard]] Value::Table description() const override {
        Value::Table entries{{"tokenizer", {corpus_.tokenizer}}, {"vocabulary", Value::whole(corpus_.vocabulary)}};
        if (!corpus_.characters.empty()) {
            entries.push_back({"characters", Value::texts(corpus_.characters)});
        }
        return entries;
    }

    void reserve(RunMemory& memory, std::size_t slot_count, std::size_t examples) override {
        const Rows<const std::uint32_t> meanings =
            corpus_.meanings.empty() ? Rows<const std::uint32_t>{} : memory.constant(corpus_.meanings);
        train_ = {memory.mapped(corpus_.train.mapping.bytes()), corpus_.train.width, meanings};
        test_ = corpus_.test.count() == 0
                    ? train_
                    : Tokens{memory.mapped(corpus_.test.mapping.bytes()), corpus_.test.width, meanings};
        share_begins_ = memory.constant(windows_.share_begins);
        share_sizes_ = memory.constant(windows_.share_sizes);
        held_out_ = memory.constant(windows_.held_out);
        labels_ = memory.scratch<std::int32_t>(slot_count, examples * window_);
    }

    void start() override {}

    void draw(Draw draw, Rows<std::uint32_t> chosen) const override {
        draw.share_begin = share_begins_;
        draw.share_size = share_sizes_;
        draw.run_length = windows_.run_length;
        draw.run_distance = windows_.run_distance;
        backend_.tasks().draw_examples(draw, chosen);
    }

    [[nodiscard]] Rows<const std::uint32_t> held_out() const override { return held_out_; }

    void load(const Portion& portion, Batch inputs) const override {
        backend_.sequences().load_windows(portion.tests ? test_ : train_, portion.chosen, window_, inputs,
                                          labels_of(portion));
    }

    void score(const Portion& portion, ConstBatch outputs, Batch gradient, Rows<double> totals) const override {
        backend_.tasks().cross_entropy(outputs, labels_of(portion), labels_of(portion).length, gradient, totals,
                                       {portion.padding.sizes, window_});
    }

    void report(const std::string& name, double loss, double /*right*/, Metrics& metrics) const override {
        metrics[name + "_perplexity"] = std::exp(loss);
    }

private:
    [[nodiscard]] Rows<std::int32_t> labels_of(const Portion& portion) const {
        return portion.group.borrow(labels_).columns(0, portion.chosen.length * window_);
    }

    Backend& backend_;
    std::size_t window_;
    const Corpus& corpus_;
    Windows windows_;
    Tokens train_;
    Tokens test_;
    Rows<const std::uint32_t> share_begins_;
    Rows<const std::uint32_t> share_sizes_;
    Rows<const std::uint32_t> held_out_;
    Rows<std::int32_t> labels_;  // [slots, examples · window]
};

}  // namespace

std::unique_ptr<Feed> make_text_feed(const TaskContext& context, std::size_t window) {
    return std::make_unique<TextFeed>(context, window);
}

}  // namespace gradwire
