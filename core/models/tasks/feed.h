#pragma once

#include "core/models/networks/layer.h"
#include "core/models/tasks/task.h"

namespace gradwire {

/// A run's examples as a network takes them, and the loss by which its answers are judged.
class Feed {
public:
    struct Facts {
        Activation input;
        std::size_t outputs = 0;          ///< Values of one answer. An example has an answer for each of its tokens.
        std::string outputs_text;         ///< "the data has 10 classes"
        std::vector<std::size_t> shares;  ///< Examples per worker.
        std::size_t validation_count = 0;
        std::size_t test_count = 0;
        double loss_unit = 1;  ///< As in TaskFacts.
        std::string fingerprint;
        std::vector<std::string> notes;
        bool augments = false;
    };
    /// Some examples on their way through the network. Each view has a row for each of the group.
    struct Portion {
        Group group;
        Rows<const std::uint32_t> chosen;
        bool tests = false;
        std::optional<RowStreams> augmentation;
        Padding padding;
    };

    virtual ~Feed() = default;

    [[nodiscard]] const Facts& facts() const { return facts_; }
    [[nodiscard]] virtual Value::Table description() const = 0;

    /// For groups in that many slots, each with up to so many examples.
    virtual void reserve(RunMemory& memory, std::size_t slot_count, std::size_t examples) = 0;
    virtual void start() = 0;

    /// Its examples and their shares are this feed's.
    virtual void draw(Draw draw, Rows<std::uint32_t> chosen) const = 0;
    /// [1, examples]: those that validate, and then those that test.
    [[nodiscard]] virtual Rows<const std::uint32_t> held_out() const = 0;
    /// It keeps the right answers for score().
    virtual void load(const Portion& portion, Batch inputs) const = 0;
    /// totals[i] += {summed loss, right answers}. `gradient`, if given, receives that of the row's mean loss.
    virtual void score(const Portion& portion, ConstBatch outputs, Batch gradient, Rows<double> totals) const = 0;
    /// Adds what a set of examples has beside NAME_loss. The right answers are per example.
    virtual void report(const std::string& name, double loss, double right, Metrics& metrics) const = 0;

    /// Empty unless there are classes, which `classify` then gives for any examples.
    using Classifier = FunctionRef<std::vector<std::int32_t>(std::vector<std::uint32_t>)>;
    [[nodiscard]] virtual std::vector<ClientReport> client_reports(Classifier /*classify*/) const { return {}; }
    [[nodiscard]] virtual bool has_classes() const { return false; }
    /// With classes: all but the scores.
    [[nodiscard]] virtual Predictions test_labels() const { return {}; }

protected:
    Facts facts_;
};

/// Classes or numbers from a table, images or speech.
std::unique_ptr<Feed> make_example_feed(const TaskContext& context);
/// The next token of a text.
std::unique_ptr<Feed> make_text_feed(const TaskContext& context, std::size_t window);

}  // namespace gradwire
