#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/settings/value.h"

namespace gradwire {

// quantity.cpp
enum class Dimension : std::uint8_t {
    bandwidth,  ///< In bits per second.
    time,       ///< In seconds.
};

/// Reads "100 Mbit/s", "10Gbps", "1.5 GB/s" or "50 us". Empty if the unit is missing, unknown or ambiguous ("mb/s").
std::optional<double> parse_quantity(std::string_view text, Dimension dimension);

/// The one spelling that all equal quantities share.
std::string quantity_text(double amount, Dimension dimension);

// settings.cpp
/// Values by dotted key, such as "optimizer.schedule.kind". After resolve() they have their options' types, and a
/// key that does not apply to the run is absent.
class Settings {
public:
    using Map = std::map<std::string, Value>;

    Settings() = default;
    /// `place` stands in messages about values that the user did not write.
    Settings(Map values, Place place) : values_(std::move(values)), place_(std::move(place)) {}

    /// Nested tables as dotted keys. Lists and empty tables stay whole.
    static Map flatten(const Value& table, const std::string& prefix = "");
    /// The inverse of flatten().
    [[nodiscard]] Value nested() const;

    [[nodiscard]] const Map& values() const { return values_; }
    void set(const std::string& key, Value value) { values_[key] = std::move(value); }
    /// The keys under `table`, without its name.
    [[nodiscard]] Settings section(const std::string& table) const;

    [[nodiscard]] bool has(const std::string& key) const { return values_.contains(key); }
    [[nodiscard]] const Value& value(const std::string& key) const;
    [[nodiscard]] bool is(const std::string& key, std::string_view word) const;
    /// False if absent.
    [[nodiscard]] bool flag(const std::string& key) const { return is(key, "true"); }
    [[nodiscard]] double real(const std::string& key) const { return value(key).number(); }
    [[nodiscard]] float single(const std::string& key) const { return static_cast<float>(real(key)); }
    [[nodiscard]] std::size_t count(const std::string& key) const { return static_cast<std::size_t>(real(key)); }
    [[nodiscard]] std::size_t count_or(const std::string& key, std::size_t absent) const;
    [[nodiscard]] std::string text(const std::string& key) const { return value(key).text(); }
    [[nodiscard]] double quantity(const std::string& key, Dimension dimension) const;
    /// Empty if absent.
    [[nodiscard]] Value::List list(const std::string& key) const;

    /// Where the user wrote the key, or else the file.
    [[nodiscard]] Place place_of(const std::string& key) const;
    /// Throws an InputError at the key's place that begins "KEY is VALUE, " and goes on with `reason`.
    [[noreturn]] void refuse(const std::string& key, const std::string& reason) const;
    void refuse_if(bool applies, const std::string& key, const char* reason) const {
        applies ? refuse(key, reason) : void();
    }

private:
    Map values_;
    Place place_;
    std::string prefix_;
};

}  // namespace gradwire
