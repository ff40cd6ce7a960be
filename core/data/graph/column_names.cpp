#include <array>
#include <string>
#include <utility>

#include "core/data/formats/text_file.h"
#include "core/data/graph/columns.h"

namespace gradwire {
namespace {

constexpr std::array<std::pair<ColumnMeaning, std::string_view>, 11> usual_column_names{{
    {ColumnMeaning::head, " head source src from subject subj start node1 entity1 "},
    {ColumnMeaning::relation,
     " relation rel relationship predicate pred property type edgetype relationtype interaction "},
    {ColumnMeaning::tail, " tail target dst dest destination to object obj end node2 entity2 "},
    {ColumnMeaning::user, " user uid customer reviewer member rater "},
    {ColumnMeaning::item, " item iid movie film product book isbn asin song track game business "},
    {ColumnMeaning::rating, " rating ratings score stars overall bookrating "},
    {ColumnMeaning::node, " node vertex "},
    {ColumnMeaning::label, " label labels class category community "},
    {ColumnMeaning::weight, " weight count cost distance value "},
    {ColumnMeaning::aside, " timestamp time date datetime index unnamed0 "},
    {ColumnMeaning::other, " id name entity group "},
}};

ColumnMeaning listed_meaning(std::string_view key) {
    const std::string word = ' ' + std::string(key) + ' ';
    for (const auto& [meaning, words] : usual_column_names) {
        if (words.find(word) != std::string_view::npos) {
            return meaning;
        }
    }
    return ColumnMeaning::unknown;
}

}  // namespace

ColumnMeaning usual_meaning(std::string_view name) {
    std::string letters = case_folded(name);
    std::erase_if(letters,
                  [](char letter) { return std::string_view(" _-.:#\n").find(letter) != std::string_view::npos; });
    if (letters.empty()) {
        return ColumnMeaning::unnamed;
    }
    std::string_view key = letters;
    ColumnMeaning meaning = listed_meaning(key);
    for (const std::string_view ending : {"id", "name", "node", "entity"}) {  // As in "FromNodeId".
        if (meaning == ColumnMeaning::unknown && key.ends_with(ending)) {
            key.remove_suffix(ending.size());
            meaning = listed_meaning(key);
        }
    }
    return meaning;
}

}  // namespace gradwire
