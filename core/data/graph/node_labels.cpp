#include "core/data/graph/edge_reader.h"

#include <fmt/core.h>

#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"
#include "core/data/graph/columns.h"
#include "core/data/graph/parts.h"
#include "core/data/numbering.h"
#include "core/data/tables/cell.h"
#include "core/data/tables/limits.h"

namespace gradwire {
namespace {

struct LabelRow {
    std::size_t part;
    std::size_t row;
    std::uint32_t node;
};

class LabelReader {
public:
    LabelReader(const Settings& data, NameIndex& nodes, std::vector<std::string>& notes)
        : data_(data), nodes_(nodes), notes_(notes), linked_nodes_(nodes.size()) {}

    void read(const Path& path, std::size_t part) {
        const Sheet& sheet = sheets_.emplace(part, read_id_sheet(data_, path, nodes_, notes_)).first->second;
        const ChosenColumns columns = chooser_.choose(data_, sheet, notes_);
        const std::size_t before = rows_.size();
        for (std::size_t row = 0; row < sheet.rows(); ++row) {
            if (const std::string_view label = sheet.cell(row, columns[1]);
                read_cell(label).kind != CellKind::missing) {
                rows_.push_back({part, row, id_in_cell(sheet, row, columns[0], nodes_)});
                labels_.emplace_back(label);
            }
        }
        const auto added = std::span(rows_).subspan(before);
        if (added.empty()) {
            throw InputError(Place{path.string()},
                             fmt::format("{} holds no label. Choose the column of classes with data.label.",
                                         sheet.describe(columns[1])));
        }
        if (part == 0 && std::ranges::none_of(added, [&](const LabelRow& row) { return row.node < linked_nodes_; })) {
            throw InputError(Place{path.string()},
                             fmt::format("no labelled node has an edge: {} has ids such as {}, but {} has ids such as "
                                         "{}. Put the nodes first, and spell them alike in both files.",
                                         sheet.describe(columns[0]), excerpt(nodes_.name(added[0].node)),
                                         data_.text("path"), excerpt(nodes_.name(0))));
        }
        if (added.size() < sheet.rows()) {
            notes_.push_back(fmt::format("{}: left out {} without a label.", path.string(),
                                         counted(sheet.rows() - added.size(), "row")));
        }
    }

    NodeLabels finish() {
        const Numbering classes(labels_, static_cast<std::size_t>(std::ranges::count(rows_, 0U, &LabelRow::part)));
        NodeLabels result{.classes = classes.names};
        std::vector<std::size_t> first_rows(nodes_.size(), rows_.size());
        std::size_t repeats = 0;
        for (std::size_t i = 0; i < rows_.size(); ++i) {
            std::size_t& first = first_rows[rows_[i].node];
            if (first == rows_.size()) {
                first = i;
                result.lists[rows_[i].part].push_back({rows_[i].node, classes.numbers[i]});
            } else if (classes.numbers[first] != classes.numbers[i]) {
                refuse_node(i, fmt::format("has the label {} here, but {} at {}. Keep one.", excerpt(labels_[i]),
                                           excerpt(labels_[first]), place(first).text()));
            } else if (rows_[first].part != rows_[i].part) {
                refuse_node(i,
                            fmt::format("is also at {}. Keep it in only one of the two files.", place(first).text()));
            } else {
                ++repeats;
            }
        }
        check_classes(classes, rows_.size() - repeats);
        classes.note_spellings("classes", notes_);
        if (repeats > 0) {
            notes_.push_back(fmt::format("Dropped {}.", counted(repeats, "duplicate label")));
        }
        if (nodes_.size() > linked_nodes_) {
            notes_.push_back(fmt::format("Without an edge: {}, such as {}.",
                                         counted(nodes_.size() - linked_nodes_, "labelled node"),
                                         excerpt(nodes_.name(static_cast<std::uint32_t>(linked_nodes_)))));
        }
        return result;
    }

private:
    [[nodiscard]] Place place(std::size_t i) const { return sheets_.at(rows_[i].part).place(rows_[i].row); }

    [[noreturn]] void refuse_node(std::size_t i, const std::string& fault) const {
        throw InputError(place(i), fmt::format("the node {} {}", excerpt(nodes_.name(rows_[i].node)), fault));
    }

    void check_classes(const Numbering& classes, std::size_t labelled) const {
        const std::size_t count = classes.names.size();
        constexpr std::string_view advice = "Choose the column of classes with data.label.";
        if (count == 1) {
            data_.refuse("labels_path", fmt::format("where every label is {}, so there is nothing to learn. {}",
                                                    excerpt(classes.names[0]), advice));
        }
        if (count > table_limits::classes_among(labelled)) {
            data_.refuse("labels_path", fmt::format("where {} nodes have {} different labels, too many for classes (at "
                                                    "most {}, with 2 nodes each on average). {}",
                                                    labelled, count, table_limits::classes, advice));
        }
    }

    const Settings& data_;
    NameIndex& nodes_;
    std::vector<std::string>& notes_;
    std::size_t linked_nodes_;  ///< The nodes with an edge have the numbers below this.
    ColumnChooser chooser_{label_columns};
    std::map<std::size_t, Sheet> sheets_;  ///< By part.
    std::vector<LabelRow> rows_;
    std::vector<std::string> labels_;  ///< Of those rows.
};

}  // namespace

NodeLabels read_node_labels(const Settings& data, NameIndex& nodes, std::vector<std::string>& notes) {
    const PartFiles files = part_files(data, "labels_path");
    LabelReader reader(data, nodes, notes);
    for (std::size_t part = 0; part < files.size(); ++part) {
        if (!files[part].empty()) {
            reader.read(files[part], part);
        }
    }
    return reader.finish();
}

}  // namespace gradwire
