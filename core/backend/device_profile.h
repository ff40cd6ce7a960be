#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace gradwire {

/// Work in units that are the same on every machine.
struct Work {
    double flops = 0;
    double bytes = 0;  ///< Streamed through a codec.

    Work& operator+=(const Work& other) { return *this = {flops + other.flops, bytes + other.bytes}; }
    friend Work operator+(Work a, const Work& b) { return a += b; }
    friend Work operator*(double times, const Work& work) { return {times * work.flops, times * work.bytes}; }
};

/// Round figures for a class of device. They are conventions, so that two people get the same answer.
struct DeviceProfile {
    std::string_view name;
    double flops_per_second;
    double bytes_per_second;
    std::string_view help;

    [[nodiscard]] double seconds(const Work& work) const {
        return (work.flops / flops_per_second) + (work.bytes / bytes_per_second);
    }
};

/// The first is the default. Stored times depend on these figures: add a profile rather than change one.
inline constexpr std::array<DeviceProfile, 3> device_profiles{{
    {"cpu", 50e9, 10e9, "one server core"},
    {"gpu", 5e12, 400e9, "a data-centre GPU in float32"},
    {"edge", 5e9, 2e9, "a phone or a small board"},
}};

/// Null if there is none of that name.
inline const DeviceProfile* profile_named(std::string_view name) {
    const auto* profile = std::ranges::find(device_profiles, name, &DeviceProfile::name);
    return profile == device_profiles.end() ? nullptr : profile;
}

/// In place of a profile: time the work on this machine.
inline constexpr std::string_view measured_device = "measured";

}  // namespace gradwire
