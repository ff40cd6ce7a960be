#pragma once

#include <map>
#include <string>
#include <vector>

namespace gradwire {

/// Labels hold commas, so these are joined by semicolons: "a; b; and 3 more".
std::string labels_text(std::vector<std::string> labels);

/// The rows that a verdict did not weigh, and why.
class LeftOut {
public:
    /// `reason` completes "Left out, as …".
    void add(const std::string& label, const std::string& reason);
    /// One for each reason.
    [[nodiscard]] std::vector<std::string> sentences() const;

private:
    std::map<std::string, std::vector<std::string>> labels_;  ///< By reason.
};

}  // namespace gradwire
