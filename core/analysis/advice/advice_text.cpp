#include <fmt/core.h>

#include <cmath>

#include "core/analysis/advice/advice.h"
#include "core/analysis/advice/question.h"
#include "core/analysis/results/what_if.h"
#include "core/base/support/lists.h"
#include "core/base/support/text.h"

namespace gradwire {
namespace {

using Row = Advice::Row;

FrameworkCode code_of(const Row& row, const Question& question) {
    return code_for(row.candidate->is_baseline ? nullptr : &row.candidate->settings, question);
}

std::string pays_text(const Row& row) {
    const auto text_of = [](const Advice::Interval& span) {
        if (std::isinf(span.high)) {
            return span.low == 0 ? "at every bandwidth" : "above " + bandwidth_text(span.low);
        }
        return span.low == 0 ? "below " + bandwidth_text(span.high)
                             : fmt::format("from {} to {}", bandwidth_text(span.low), bandwidth_text(span.high));
    };
    return row.pays.empty() ? "never" : join(transformed(row.pays, text_of), " and ");
}

std::string wins_text(const Row& row) {
    if (!row.may_win) {
        return row.candidate->diverged ? "diverged"
                                       : (row.candidate->alters_training() ? "error unknown" : "error too large");
    }
    return row.wins_below ? "under " + seconds_text(*row.wins_below) : "never";
}

std::string error_text(const Row& row) {
    const std::optional<double>& error = row.candidate->accumulated_error;
    return !error ? "-" : (std::isfinite(*error) ? metric_text(*error, Unit::plain) : "not finite");
}

std::string name_of(const Row& row) { return one_line(row.candidate->label); }

std::string parameters_text(std::size_t count) {
    const auto real = static_cast<double>(count);
    return count < 1'000'000 ? counted(count, "parameter")
                             : fmt::format("{:.3g} {} parameters", real / (real < 999.5e6 ? 1e6 : 1e9),
                                           real < 999.5e6 ? "million" : "billion");
}

Value value_of(const std::optional<double>& number) { return number ? Value{*number} : Value{}; }

}  // namespace

std::string Advice::subject() const {
    const RecordedModel& model = evidence_.model;
    return fmt::format("{}: {} in {}, on {}.", one_line(model.name), parameters_text(total_length(model.tensors)),
                       counted(model.tensors.size(), "tensor"), setting_.question.text());
}

std::string Advice::why_not(const Row& faster) const {
    const double bandwidth = setting_.question.bandwidth;
    const Timing best = timing(winner(), bandwidth);
    const bool is_tie = faster.seconds >= best.seconds - best.error();
    return fmt::format("{} takes {}, but {}, which is no reason to lose accuracy.", name_of(faster),
                       seconds_text(faster.seconds),
                       is_tie ? "that gain lies within the model's error of " + seconds_text(best.error()) + ": a tie"
                              : "that gain comes from waiting for fewer latencies and not from sending less");
}

std::string Advice::price_of_winner() const {
    const Candidate& best = *winner().candidate;
    if (const std::optional<double> plain = baseline().candidate->quality; best.quality && plain) {
        const MetricInfo& metric = metric_info(evidence_.quality_metric);
        return fmt::format("Its {} was {}, and {} without compression.", metric.title,
                           metric_text(*best.quality, metric.unit), metric_text(*plain, metric.unit));
    }
    if (best.alters_training()) {
        const Row& codec = *std::ranges::find_if(
            rows_, [](const Row& row) { return row.may_win && !row.candidate->alters_training(); });
        return fmt::format(
            "That is by step time alone: it may need more steps, and only a training run shows its cost in loss. The "
            "fastest that averages every step's gradient is {}, with {}.",
            name_of(codec), seconds_text(codec.seconds));
    }
    const auto safer = std::ranges::find_if(rows_, [&](const Row& row) {
        return row.may_win &&
               row.candidate->accumulated_error.value_or(HUGE_VAL) < best.accumulated_error.value_or(0) / 10;
    });
    return safer == rows_.end() || safer->candidate->is_baseline
               ? ""
               : fmt::format("Its accumulated error is {}. With {} it is {}, for a step that is {:.0f}% longer.",
                             error_text(winner()), name_of(*safer), error_text(*safer),
                             100 * ((safer->seconds / winner().seconds) - 1));
}

std::vector<std::string> Advice::verdicts() const {
    const Row& best = winner();
    const Row& plain = baseline();
    const std::string waiting = seconds_text(plain.seconds - plain.step.compute_seconds());
    std::vector<std::string> lines{
        &best == &plain
            ? fmt::format("No compression is best here: of its modelled {} a step it waits {} for the network.",
                          seconds_text(plain.seconds), waiting)
            : fmt::format("Best here is {}: a modelled {} a step, {:.3g} times as fast as no compression, which waits "
                          "{} for the network. It pays {}.",
                          name_of(best), seconds_text(best.seconds), plain.seconds / best.seconds, waiting,
                          pays_text(best))};
    const auto next = std::ranges::find_if(rows_.begin() + 1, rows_.end(), &Row::may_win);
    if (next != rows_.end() && next->seconds < best.seconds) {
        lines.push_back(why_not(*next));
    }
    if (&best == &plain) {
        if (next != rows_.end()) {
            lines.push_back(
                fmt::format("{} pays {}.", name_of(*next), next->pays.empty() ? "at no bandwidth" : pays_text(*next)));
        }
    } else {
        std::vector<std::string> tied = transformed(leaders(), [](const Row* row) { return name_of(*row); });
        if (tied.erase(tied.begin()); !tied.empty()) {
            lines.push_back(fmt::format("Within the model's error, it ties with {}. {}", labels_text(tied),
                                        best.candidate->accumulated_error ? "It is the most accurate of these."
                                                                          : "Choose among these by their accuracy."));
        }
        if (const std::optional<double> factor = winning_codec_factor(best)) {
            lines.push_back(fmt::format("If its codec time were {} and not {}, {} would win.",
                                        seconds_text(*factor * best.step.codec_seconds()),
                                        seconds_text(best.step.codec_seconds()),
                                        name_of(*leaders(&best, *factor * 1.001).front())));
        }
        lines.push_back(price_of_winner());
    }
    std::erase(lines, "");
    std::ranges::copy(left_out_.sentences(), std::back_inserter(lines));
    return lines;
}

std::vector<std::string> Advice::assumptions() const {
    const Question& question = setting_.question;
    const StepTimes& times = setting_.times;
    const RecordedModel& model = evidence_.model;
    const bool has_leads = model.times && !model.times->lead_seconds.empty();
    const char* origin =
        question.compute_seconds
            ? (times.update_seconds > 0 ? "as given, with the recorded update in proportion" : "as given")
            : (has_leads ? "as recorded" : "as the stored runs model it");
    return {
        fmt::format(
            "Step times are modelled: {} of {}{}, {}; {}.",
            times.accumulation == 1 ? "1 pass" : fmt::format("{} passes under no_sync()", times.accumulation),
            seconds_text(times.pass_seconds),
            times.update_seconds > 0 ? " and an update of " + seconds_text(times.update_seconds) : "", origin,
            question.overlaps
                ? fmt::format(
                      "{}, sent during the last backward pass{} (this overlap has not been checked against a wire)",
                      counted(baseline().step.bucket_count(), "bucket"), has_leads ? "" : " at assumed times")
                : "all sent after the last backward pass"),
        setting_.profile == nullptr
            ? fmt::format("Codec times were measured with gradwire's kernels on this machine ({}). A framework's may "
                          "be slower.",
                          evidence_.measured_on)
            : fmt::format(
                  R"(Codec times are modelled by the "{}" profile ({}){}. --device measured takes this machine's.)",
                  setting_.profile->name, setting_.profile->help,
                  question.is_ring() ? "" : fmt::format(R"(, and the servers' by "{}")", question.server_device))};
}

std::vector<std::string> Advice::caveats() const {
    const RecordedModel& model = evidence_.model;
    const Question& question = setting_.question;
    std::vector<std::string> lines;
    if (!evidence_.quality_metric.empty()) {
        lines.emplace_back(
            "Errors and quality are the stored runs', on their own workers. They do not prove the final accuracy on "
            "this cluster.");
    } else if (model.steps == 0) {
        lines.emplace_back(
            "With shapes alone the packets hold noise, and nothing is known of error or final accuracy. Record "
            "gradients, and then train with the codec.");
    } else {
        lines.push_back(
            fmt::format("Error on recorded gradients ({} of {}) does not prove final accuracy: train with the codec "
                        "before you rely on it. With error feedback, the accumulated error falls over more steps.",
                        counted(model.steps, "step"), counted(model.workers, "worker")));
    }
    if (std::ranges::any_of(
            rows_, [](const Row& row) { return row.candidate->alters_training() && !row.candidate->quality; })) {
        lines.emplace_back(
            "Local steps and DeMo change the training itself, so their cost in loss needs a training run, such as "
            "`gradwire run language`. Local steps send changes of float32 weights, and their times and bytes are means "
            "over the steps between two "
            "exchanges.");
    }
    if (model.steps != 0 && model.workers < question.machines) {
        lines.push_back(fmt::format("The errors are those of {}, not of {}. Recording more ranks brings them closer.",
                                    counted(model.workers, "sender"), question.machines));
    }
    if (question.is_ring() && question.workers_per_machine > 1) {
        lines.emplace_back("Each machine compresses its workers' mean. DDP's hooks compress on every worker instead.");
    }
    return lines;
}

TextTable Advice::table() const {
    const bool is_trained = !evidence_.quality_metric.empty();
    const Question& question = setting_.question;
    TextTable table{{{"codec"},
                     {"modelled step", true},
                     {"speed-up", true},
                     {"sent a machine", true},
                     {"accumulated error", true},
                     {"extra memory", true},
                     {"pays", true},
                     {"codec time", true},
                     {"codec time needed to win", true},
                     {question.is_ring() ? "in DDP" : "in BytePS"}}};
    constexpr std::ptrdiff_t quality_column = 5;
    if (is_trained) {
        table.columns.insert(table.columns.begin() + quality_column,
                             {std::string(metric_info(evidence_.quality_metric).title), true});
    }
    for (const Row& row : rows_) {
        const Candidate& candidate = *row.candidate;
        const auto unless_plain = [&](const std::string& text) { return candidate.is_baseline ? "-" : text; };
        std::vector<std::string>& cells = table.rows.emplace_back(std::vector<std::string>{
            candidate.label, seconds_text(row.seconds),
            row.seconds > 0 ? fmt::format("{:.2f}", baseline().seconds / row.seconds) : "-",
            bytes_text(row.step.sent_bytes()), error_text(row), bytes_text(row.step.extra_memory()),
            unless_plain(pays_text(row)), unless_plain(seconds_text(row.step.codec_seconds())),
            unless_plain(wins_text(row)), code_of(row, question).python.empty() ? "no" : "yes"});
        if (is_trained) {
            cells.insert(
                cells.begin() + quality_column,
                candidate.quality ? metric_text(*candidate.quality, metric_info(evidence_.quality_metric).unit) : "-");
        }
    }
    for (const std::vector<std::string>& lines : {caveats(), assumptions(), evidence_.notes}) {
        table.notes.insert(table.notes.end(), lines.begin(), lines.end());
    }
    return table;
}

std::string Advice::code() const {
    const Question& question = setting_.question;
    const Row& available = *std::ranges::find_if(
        rows_, [&](const Row& row) { return row.may_win && !code_of(row, question).python.empty(); });
    const auto [framework, python] = code_of(available, question);
    const std::string label = one_line(available.candidate->label);
    if (&available == &winner()) {
        return fmt::format("# {} in {}\n{}", label, framework, python);
    }
    return fmt::format("# {} lacks {}. The fastest that it has is {}, with {} a step.\n{}", framework,
                       one_line(winner().candidate->label), label, seconds_text(available.seconds), python);
}

std::string Advice::render(TableFormat format) const {
    TextTable ranking = table();
    if (format != TableFormat::text) {
        std::vector<std::string> notes = verdicts();
        notes.insert(notes.begin(), subject());
        ranking.notes.insert(ranking.notes.begin(), notes.begin(), notes.end());
        return ranking.render(format) + (format == TableFormat::markdown ? "\n```python\n" + code() + "```\n" : "");
    }
    const std::vector<std::string> notes = std::exchange(ranking.notes, {});
    return fmt::format("{}\n\n{}\n{}\n\n{}\n{}\n", subject(), ranking.render(format), join(verdicts(), "\n"), code(),
                       join(notes, "\n"));
}

Value Advice::json() const {
    Value::List codecs;
    for (const Row& row : rows_) {
        const Candidate& candidate = *row.candidate;
        Value::List pays = transformed(
            row.pays, [](const Interval& interval) { return Value{Value::List{{interval.low}, {interval.high}}}; });
        const std::string python = code_of(row, setting_.question).python;
        codecs.push_back(
            {Value::Table{{"codec", {candidate.label}},
                          {"modelled_step_seconds", {row.seconds}},
                          {"bytes_sent", {row.step.sent_bytes()}},
                          {"accumulated_error", value_of(candidate.accumulated_error)},
                          {"quality", value_of(candidate.quality)},
                          {"extra_memory_bytes", {row.step.extra_memory()}},
                          {"break_even_bits_per_second", row.pays.empty() ? Value{} : Value{row.pays.back().high}},
                          {setting_.profile == nullptr ? "measured_codec_seconds" : "modelled_codec_seconds",
                           {row.step.codec_seconds()}},
                          {"wins_below_codec_seconds", value_of(row.wins_below)},
                          {"may_win", {row.may_win}},
                          {"pays_bits_per_second", {std::move(pays)}},
                          {"compression", candidate.settings.section("compression").nested()},
                          {"method", candidate.settings.section("method").nested()},
                          {"python", python.empty() ? Value{} : Value{python}}}});
    }
    return {Value::Table{{"subject", {subject()}},
                         {"winner", {winner().candidate->label}},
                         {"compute_seconds", {baseline().step.compute_seconds()}},
                         {"codecs", {std::move(codecs)}},
                         {"verdicts", Value::texts(verdicts())},
                         {"notes", Value::texts(table().notes)}}};
}

std::string Advice::csv() const {
    const Value all = json();
    std::string out;
    for (const Value& row : *all.find("codecs")->as<Value::List>()) {
        std::vector<std::string> titles;
        std::vector<std::string> cells;
        for (const auto& [key, value] : *row.as<Value::Table>()) {
            if (value.as<Value::List>() != nullptr || value.as<Value::Table>() != nullptr || key == "python") {
                continue;
            }
            titles.push_back(key);
            cells.push_back(
                value.empty() ? "" : (value.is_number() ? fmt::format("{}", value.number()) : csv_text(value.text())));
        }
        out += (out.empty() ? join(titles, ",") + '\n' : "") + join(cells, ",") + '\n';
    }
    return out;
}

}  // namespace gradwire
