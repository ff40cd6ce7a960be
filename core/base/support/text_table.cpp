#include "core/base/support/text_table.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/base/support/lists.h"
#include "core/base/support/text.h"

namespace gradwire {
namespace {

using Cells = std::vector<std::string>;

std::string markdown_text(std::string_view text) {
    std::string escaped;
    for (const char letter : one_line(text)) {
        escaped += std::string_view("\\`*_[]<>|&~$").find(letter) == std::string_view::npos ? "" : "\\";
        escaped += letter;
    }
    return escaped;
}

std::string latex_text(std::string_view text) {
    static const std::map<std::string_view, std::string_view> commands{{"\\", "\\textbackslash{}"},
                                                                       {"~", "\\textasciitilde{}"},
                                                                       {"^", "\\textasciicircum{}"},
                                                                       {"<", "\\textless{}"},
                                                                       {">", "\\textgreater{}"},
                                                                       {"|", "\\textbar{}"},
                                                                       {"&", "\\&"},
                                                                       {"%", "\\%"},
                                                                       {"$", "\\$"},
                                                                       {"#", "\\#"},
                                                                       {"_", "\\_"},
                                                                       {"{", "\\{"},
                                                                       {"}", "\\}"},
                                                                       {"[", "{[}"},
                                                                       {"*", "{*}"},
                                                                       {"±", "$\\pm$"},
                                                                       {"µ", "$\\mu$"},
                                                                       {"μ", "$\\mu$"},
                                                                       {"λ", "$\\lambda$"},
                                                                       {"×", "$\\times$"},
                                                                       {"ε", "$\\varepsilon$"},
                                                                       {"δ", "$\\delta$"},
                                                                       {"α", "$\\alpha$"},
                                                                       {"β", "$\\beta$"},
                                                                       {"γ", "$\\gamma$"},
                                                                       {"η", "$\\eta$"},
                                                                       {"σ", "$\\sigma$"},
                                                                       {"τ", "$\\tau$"},
                                                                       {"ω", "$\\omega$"},
                                                                       {"−", "$-$"},
                                                                       {"→", "$\\to$"},
                                                                       {"≈", "$\\approx$"},
                                                                       {"≤", "$\\le$"},
                                                                       {"≥", "$\\ge$"}};
    const std::string line = one_line(text);
    std::string escaped;
    for (std::string_view rest = line; !rest.empty();) {
        const auto command =
            std::ranges::find_if(commands, [&](const auto& entry) { return rest.starts_with(entry.first); });
        escaped += command == commands.end() ? rest.substr(0, 1) : command->second;
        rest.remove_prefix(command == commands.end() ? 1 : command->first.size());
    }
    return escaped;
}

/// The header and then the rows, each cell through `escape`.
std::vector<Cells> cells_of(const TextTable& table, std::string (*escape)(std::string_view)) {
    std::vector<Cells> rows{transformed(table.columns, &TextTable::Column::title)};
    rows.insert(rows.end(), table.rows.begin(), table.rows.end());
    for (Cells& row : rows) {
        std::ranges::transform(row, row.begin(), escape);
    }
    return rows;
}

std::string render_text(const TextTable& table) {
    std::vector<Cells> rows = cells_of(table, one_line);
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
        std::size_t width = 0;
        for (const Cells& row : rows) {
            width = std::max(width, text_width(row[column]));
        }
        for (Cells& row : rows) {
            row[column].insert(table.columns[column].right_aligned ? 0 : row[column].size(),
                               width - text_width(row[column]), ' ');
        }
    }
    std::string out;
    for (const Cells& row : rows) {
        const std::string line = join(row, "  ");
        out += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    }
    out += table.notes.empty() ? "" : "\n";
    for (const std::string& note : table.notes) {
        out += one_line(note) + '\n';
    }
    return out;
}

std::string render_markdown(const TextTable& table) {
    std::vector<Cells> rows = cells_of(table, markdown_text);
    const auto rule = [](const TextTable::Column& column) {
        return std::string(column.right_aligned ? "---:" : "---");
    };
    rows.insert(rows.begin() + 1, transformed(table.columns, rule));
    std::string out;
    for (const Cells& row : rows) {
        out += "| " + join(row, " | ") + " |\n";
    }
    for (const std::string& note : table.notes) {
        out += '\n' + markdown_text(note) + '\n';
    }
    return out;
}

std::string render_latex(const TextTable& table) {
    std::string out = "\\begin{tabular}{";
    for (const TextTable::Column& column : table.columns) {
        out += column.right_aligned ? 'r' : 'l';
    }
    out += "}\n\\toprule\n";
    const std::vector<Cells> rows = cells_of(table, latex_text);
    for (const Cells& row : rows) {
        out += join(row, " & ") + (&row == &rows.front() ? " \\\\\n\\midrule\n" : " \\\\\n");
    }
    out += "\\bottomrule\n\\end{tabular}\n";
    for (const std::string& note : table.notes) {
        out += "% " + latex_text(note) + '\n';
    }
    return out;
}

std::string render_html(const TextTable& table) {
    std::string out = "<table>\n";
    const std::vector<Cells> rows = cells_of(table, html_text);
    for (const Cells& row : rows) {
        const std::string tag = &row == &rows.front() ? "th" : "td";
        out += "<tr>";
        for (std::size_t column = 0; column < row.size(); ++column) {
            out.append("<").append(tag).append(table.columns[column].right_aligned ? " class=\"number\">" : ">");
            out.append(row[column]).append("</").append(tag).append(">");
        }
        out += "</tr>\n";
    }
    out += "</table>\n";
    for (const std::string& note : table.notes) {
        out += "<p class=\"note\">" + html_text(note) + "</p>\n";
    }
    return out;
}

std::string render_csv(const TextTable& table) {
    std::string out;
    for (const Cells& row : cells_of(table, csv_text)) {
        out += join(row, ",") + '\n';
    }
    return out;
}

}  // namespace

std::string TextTable::render(TableFormat format) const {
    constexpr std::array renderers{render_text, render_markdown, render_latex, render_html, render_csv};
    return renderers.at(static_cast<std::size_t>(format))(*this);
}

TableFormat table_format(const std::string& name) {
    const std::map<std::string, TableFormat> formats{{"text", TableFormat::text},
                                                     {"markdown", TableFormat::markdown},
                                                     {"latex", TableFormat::latex},
                                                     {"html", TableFormat::html},
                                                     {"csv", TableFormat::csv}};
    return formats.at(name);
}

std::string html_text(std::string_view text) {
    std::string escaped;
    for (const char letter : one_line(text)) {
        const bool is_markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
        escaped += is_markup ? "&#" + std::to_string(int{letter}) + ';' : std::string(1, letter);
    }
    return escaped;
}

std::string csv_text(std::string_view text) {
    std::string field = text.find_first_of("=+-@\t\r") == 0 ? "'" : "";
    for (const char letter : text) {
        field.append(letter == '"' ? 2 : 1, letter);
    }
    return field.find_first_of(",;\"\t\r\n") == std::string::npos ? field : '"' + field + '"';
}

}  // namespace gradwire
