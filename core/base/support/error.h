#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

namespace gradwire {

/// Where a user wrote something: a file with line and column, a whole file, or a command-line flag.
struct Place {
    std::string source;
    std::size_t line = 0;
    std::size_t column = 0;

    [[nodiscard]] std::string text() const {
        return line == 0 ? source : source + ':' + std::to_string(line) + ':' + std::to_string(column);
    }
};

/// A fault in what the user gave, as opposed to a failure of the program or the machine. Exit status 2.
class InputError : public std::runtime_error {
public:
    explicit InputError(const std::string& message) : std::runtime_error(message) {}
    InputError(const Place& place, const std::string& message) : std::runtime_error(place.text() + ": " + message) {}
};

}  // namespace gradwire
