#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/settings/settings.h"

namespace gradwire {

struct Range {
    double low = 0;
    double high = 0;
    bool open_low = false;
    bool open_high = false;

    static constexpr Range between(double low, double high) { return {low, high}; }
    static constexpr Range above(double low, double high) { return {low, high, true, false}; }
    static constexpr Range below(double low, double high) { return {low, high, false, true}; }

    [[nodiscard]] bool contains(double number) const {
        return (open_low ? number > low : number >= low) && (open_high ? number < high : number <= high);
    }
};

/// When an option applies, judged by the settings described before it.
struct Condition {
    bool (*holds)(const Settings&) = nullptr;
    std::string text;  ///< "with a parameter server"
};

/// One key of an experiment file. Validation, `gradwire methods` and the manual's tables all come from this.
struct Option {
    enum class Kind : std::uint8_t {
        flag,
        integer,
        real,
        amount,
        choice,
        path,
        bandwidth,
        time,
        layers,
        rules,
        text,
        column
    };

    /// A default that replaces the usual one where its condition holds.
    struct SpecialPreset {
        Condition when;
        Value value;
        double (*factor)(const Settings&) = nullptr;  ///< Of a number.
    };

    std::string key;
    Kind kind = Kind::flag;
    Value preset;  ///< Empty if the key may be absent.
    Range range;
    std::vector<std::string> choices;  ///< For a number: words allowed in its place.
    std::string help;
    bool is_list = false;
    bool is_required = false;
    Condition condition;
    /// Words that it does not take, or the ending of a file's name: what to write instead, or a sentence of advice.
    std::map<std::string, std::string> hints;
    std::vector<SpecialPreset> special_presets;

    static Option flag(std::string key, bool preset, std::string help);
    static Option integer(std::string key, std::optional<std::int64_t> preset, Range range, std::string help);
    static Option real(std::string key, std::optional<double> preset, Range range, std::string help);
    /// A float is a fraction, an integer a count.
    static Option amount(std::string key, double preset, std::string help);
    /// The first choice is the default.
    static Option choice(std::string key, std::vector<std::string> choices, std::string help);
    static Option text(std::string key, const std::string& preset, std::string help);
    static Option path(std::string key, std::string help);
    static Option quantity(std::string key, Dimension dimension, const std::string& preset, std::string help);
    static Option layers(std::string key, std::string help);
    /// Codecs for the tensors whose names fit a pattern.
    static Option rules(std::string key, std::string help);
    /// Of a table: its name, or its number from 1.
    static Option column(std::string key, std::string help);

    /// A list of such values, with its default in TOML.
    [[nodiscard]] Option list(std::string_view preset_toml) const;
    [[nodiscard]] Option or_word(const std::string& word) const;
    [[nodiscard]] Option required() const;
    /// Absent unless it is given.
    [[nodiscard]] Option optional() const;
    /// Words that users may type, each with the choice that it suggests.
    [[nodiscard]] Option suggesting(const std::map<std::string, std::string>& meant) const;
    [[nodiscard]] Option only(Condition when) const;
    [[nodiscard]] Option but(Condition when, Value special, double (*factor)(const Settings&) = nullptr) const;

    /// The first special default that holds for the settings described before it, or else the usual one.
    [[nodiscard]] Value preset_for(const Settings& settings) const;

    /// Whether one value of it is a list of tables.
    [[nodiscard]] bool holds_tables() const { return kind == Kind::layers || kind == Kind::rules; }

    /// What it takes: "a whole number from 1 to 64".
    [[nodiscard]] std::string accepted() const;
    /// The value in its one stored form, or an InputError that calls it `name`.
    [[nodiscard]] Value checked(const Value& given, const std::string& name) const;
};

// layer_list.cpp
/// Checks a list of layers against their descriptions. Each comes back with its keys in one order.
Value checked_layer_list(const Value& layers);

/// The same for the rules of [compression].
Value checked_rule_list(const Value& rules);

}  // namespace gradwire
