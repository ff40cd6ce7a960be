#include "core/analysis/doctor/doctor.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/backend/checks/checks.h"

namespace gradwire {
namespace {

struct Record {
    std::size_t cases = 0;
    std::size_t done = 0;
    std::map<const Backend*, std::size_t> failures;

    [[nodiscard]] std::string verdict(const Backend* backend) const {
        if (failures.contains(backend)) {
            return fmt::format("failed {} of {}", failures.at(backend), cases);
        }
        return backend != nullptr && done == cases ? "passed" : "not run";
    }
};

}  // namespace

Examination examine(const std::vector<Patient>& patients, checks::Depth depth, const StopFlag& stop,
                    FunctionRef<void(const std::string&)> on_progress) {
    std::vector<checks::Check> all = operation_checks(depth);
    std::ranges::copy(round_checks(), std::back_inserter(all));
    Examination result{{{{"operation"}, {"cases", true}}}};
    std::vector<Backend*> backends;
    for (const Patient& patient : patients) {
        result.table.columns.push_back({patient.name});
        if (patient.backend != nullptr) {
            backends.push_back(patient.backend);
        }
    }
    std::vector<std::string> operations;
    std::map<std::string, Record> records;
    for (std::size_t index = 0; index < all.size(); ++index) {
        const checks::Check& check = all[index];
        Record& record = records[check.operation];
        if (record.cases++ == 0) {
            operations.push_back(check.operation);
        }
        if (stop || backends.empty()) {
            continue;
        }
        on_progress(fmt::format("[{}/{}] {}", index + 1, all.size(), check.name()));
        const std::vector<std::string> failures = run_check(check, backends);
        ++record.done;
        for (std::size_t i = 0; i < backends.size(); ++i) {
            if (failures[i].empty()) {
                ++result.passes;
            } else {
                ++record.failures[backends[i]];
                ++result.failures;
                result.table.notes.push_back(
                    fmt::format("{} failed {}: {}", backends[i]->name(), check.name(), failures[i]));
            }
        }
    }
    result.omissions = (all.size() * patients.size()) - result.passes - result.failures;
    for (const std::string& operation : operations) {
        const Record& record = records.at(operation);
        std::vector<std::string>& row =
            result.table.rows.emplace_back(std::vector{operation, std::to_string(record.cases)});
        for (const Patient& patient : patients) {
            row.push_back(record.verdict(patient.backend));
        }
    }
    return result;
}

}  // namespace gradwire
