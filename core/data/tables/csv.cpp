#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"
#include "core/data/tables/cell.h"
#include "core/data/tables/column.h"
#include "core/data/tables/table.h"

namespace gradwire {
namespace {

struct ColumnRoles {
    std::size_t label = 0;
    std::optional<std::size_t> client;
    std::set<std::size_t> ignored;
    bool label_is_target = false;
};

/// `choice` is the value of `key`, or an item of it.
std::size_t chosen_column(const Settings& data, const std::string& key, const Value& choice, const Sheet& sheet) {
    const std::string file = sheet.path().string();
    if (choice.is_number()) {
        const auto number = static_cast<std::size_t>(choice.number());
        if (number > sheet.columns()) {
            data.refuse(key, fmt::format("but {} has only {}.", file, counted(sheet.columns(), "column")));
        }
        return number - 1;
    }
    const std::string name = choice.text();
    const std::vector<std::size_t> found = sheet.columns_named(name);
    if (found.empty() && name.find_first_not_of("0123456789") == std::string::npos) {
        data.refuse(
            key, fmt::format("but no column of {} is named {}. For a column's number, remove the quotes.{}", file,
                             excerpt(name),
                             sheet.names().empty() ? R"( If the first row has names, set data.header to "yes".)" : ""));
    }
    if (sheet.names().empty()) {
        data.refuse(
            key,
            fmt::format(R"(but {} has no header. Give the column's number, from 1 to {}, or set data.header to "yes".)",
                        file, sheet.columns()));
    }
    if (found.empty()) {
        data.refuse(key, fmt::format("but {} has no column {}. Did you mean {}?", file, excerpt(name),
                                     excerpt(nearest(name, sheet.names()))));
    }
    if (found.size() > 1) {
        data.refuse(key, fmt::format("but in {} both columns {} and {} have that name. Give the column's number.", file,
                                     found[0] + 1, found[1] + 1));
    }
    return found.front();
}

ColumnRoles column_roles(const Settings& data, const Sheet& sheet) {
    ColumnRoles roles{data.has("label") ? chosen_column(data, "label", data.value("label"), sheet)
                                        : sheet.columns() - 1};
    roles.label_is_target = data.is("task", "regression");
    if (data.has("client")) {
        roles.client = chosen_column(data, "client", data.value("client"), sheet);
    }
    data.refuse_if(roles.client == roles.label, "client",
                   "which is also the label's column. Choose another column for it or for data.label.");
    for (const Value& choice : data.list("ignore")) {
        roles.ignored.insert(chosen_column(data, "ignore", choice, sheet));
    }
    if (roles.ignored.contains(roles.label)) {
        data.refuse("ignore", fmt::format("but {} holds the labels. Choose another for them with data.label.",
                                          sheet.describe(roles.label)));
    }
    return roles;
}

/// Whether the training files' labels are all numbers. A mix gets a note, since a slip would become a class.
bool labels_are_numbers(const std::vector<TableFile>& files, const std::vector<Sheet>& sheets, std::size_t column,
                        std::vector<std::string>& notes) {
    bool has_number = false;
    std::string word_note;
    for (std::size_t file = 0; file < files.size() && !files[file].is_test; ++file) {
        const Sheet& sheet = sheets[file];
        for (std::size_t row = 0; row < sheet.rows(); ++row) {
            const TableCell label = read_cell(sheet.cell(row, column));
            has_number = has_number || label.is_numeric();
            if (label.kind == CellKind::word && word_note.empty()) {
                word_note = fmt::format("{}: the label {} is a class, although other labels are numbers.",
                                        sheet.place(row).text(), excerpt(sheet.cell(row, column)));
            }
        }
    }
    if (has_number && !word_note.empty()) {
        notes.push_back(word_note);
    }
    return has_number && word_note.empty();
}

/// "2,0" as "2.0", which is the class of "2".
std::string with_decimal_point(std::string_view label, const TableCell& cell, const Sheet& sheet) {
    std::string text(label);
    if (cell.is_numeric() && (cell.kind == CellKind::decimal_comma || sheet.marks().has_decimal_commas())) {
        std::ranges::replace(text, ',', '.');
    }
    return text;
}

/// A number to predict is read like a feature's.
std::string target_in(const Sheet& sheet, std::size_t row, std::size_t column) {
    const TableCell cell = read_cell(sheet.cell(row, column));
    const std::optional<double> number = cell.is_numeric() ? sheet.marks().number_in(cell) : std::nullopt;
    if (!number) {
        throw InputError(
            sheet.place(row),
            fmt::format("{} holds {}, {}", sheet.describe(column), excerpt(sheet.cell(row, column)),
                        cell.is_numeric()
                            ? sheet.marks().complaint()
                            : "but regression needs a number. Correct it, or choose another column with data.label."));
    }
    return fmt::format("{}", *number);
}

std::vector<TableExample> labelled_rows(const std::vector<TableFile>& files, const std::vector<Sheet>& sheets,
                                        const ColumnRoles& roles, std::vector<std::string>& notes) {
    const bool are_numbers = roles.label_is_target || labels_are_numbers(files, sheets, roles.label, notes);
    std::vector<TableExample> examples;
    std::size_t unlabelled = 0;
    Place first_unlabelled;
    for (std::size_t file = 0; file < sheets.size(); ++file) {
        const Sheet& sheet = sheets[file];
        for (std::size_t row = 0; row < sheet.rows(); ++row) {
            const std::string_view label = sheet.cell(row, roles.label);
            const std::string_view client = roles.client ? sheet.cell(row, *roles.client) : files[file].client;
            if (const TableCell cell = read_cell(label);
                are_numbers ? cell.is_absent() : cell.kind == CellKind::missing) {
                first_unlabelled = unlabelled++ == 0 ? sheet.place(row) : first_unlabelled;
            } else if (roles.client && client.empty()) {
                throw InputError(sheet.place(row),
                                 fmt::format("the client in {} is empty. Name one, or remove the row.",
                                             sheet.describe(*roles.client)));
            } else if (roles.label_is_target) {
                examples.push_back({file, row, target_in(sheet, row, roles.label), std::string(client)});
            } else {
                examples.push_back({file, row,
                                    are_numbers ? with_decimal_point(label, cell, sheet) : std::string(label),
                                    std::string(client)});
            }
        }
    }
    if (examples.empty()) {
        throw InputError(first_unlabelled, fmt::format("the label in {} is missing here and in every other row. Choose "
                                                       "its column with data.label.",
                                                       sheets.front().describe(roles.label)));
    }
    if (unlabelled > 0) {
        notes.push_back(fmt::format("Left out {} without a label, the first at {}.", counted(unlabelled, "row"),
                                    first_unlabelled.text()));
    }
    return examples;
}

void lay_out_features(const Settings& data, const std::vector<EncodedColumn>& columns, std::size_t examples,
                      Dataset& table) {
    std::size_t features = 0;
    for (const EncodedColumn& column : columns) {
        features += column.features();
        table.columns.push_back(column.meaning);
    }
    table.extent = row_extent(data, examples, features);
    narrow_features(table, examples, [&](std::size_t example, std::span<double> row) {
        for (const EncodedColumn& column : columns) {
            const double value = column.values[example];
            if (column.meaning.categories.empty()) {
                row[0] = value;
            } else if (value != EncodedColumn::unknown_category) {
                row[static_cast<std::size_t>(value)] = 1;
            }
            row = row.subspan(column.features());
        }
    });
}

void note_imputed_values(const std::vector<EncodedColumn>& columns, std::vector<std::string>& notes) {
    std::size_t values = 0;
    std::size_t affected = 0;
    for (const EncodedColumn& column : columns) {
        values += column.imputed;
        affected += column.imputed > 0 ? 1 : 0;
    }
    if (values > 0) {
        notes.push_back(fmt::format("Imputed {} in {}, with the training rows' mean or most common category.",
                                    counted(values, "missing value"), counted(affected, "column")));
    }
}

}  // namespace

void fill_from_csv(const Settings& data, const std::vector<TableFile>& files, Dataset& table) {
    std::vector<Sheet> sheets;
    sheets.reserve(files.size());  // So that `model` stays valid.
    const Sheet* model = nullptr;  // The first with a header, or else the first.
    for (const TableFile& file : files) {
        const Sheet& sheet = sheets.emplace_back(data, file, model, table.notes);
        if (model == nullptr || (model->names().empty() && !sheet.names().empty())) {
            model = &sheet;
        }
    }
    const Sheet& first = sheets.front();
    const ColumnRoles roles = column_roles(data, first);
    std::vector<TableExample> examples = labelled_rows(files, sheets, roles, table.notes);
    table.train_count = put_test_examples_last(data, files, examples);

    std::vector<EncodedColumn> features;
    for (std::size_t index = 0; index < first.columns(); ++index) {
        if (roles.ignored.contains(index) || index == roles.label || index == roles.client) {
            continue;
        }
        if (EncodedColumn encoded = encode_column({sheets, examples, table.train_count, index}, table.notes);
            !encoded.values.empty()) {
            features.push_back(std::move(encoded));
        }
    }
    lay_out_features(data, features, examples.size(), table);
    note_imputed_values(features, table.notes);
    classify_examples(data, examples, first.describe(roles.label) + (first.names().empty() ? " (no header)" : ""),
                      table);
}

}  // namespace gradwire
