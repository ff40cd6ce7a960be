#include <fmt/core.h>

#include "core/base/support/text.h"
#include "core/data/graph/edge_reader.h"
#include "core/data/graph/graph.h"
#include "core/data/graph/parts.h"

namespace gradwire {
namespace {

/// Each test triple is ranked against every entity, twice.
constexpr std::size_t most_held_out_triples = 2000;

PartLists<Triple> triples_of_wordnet(Triples& set) {
    WordNet net = read_wordnet();
    set.entities = name_kind(set, "entity", std::move(net.synsets));
    set.relations = name_kind(set, "relation", std::move(net.relations));
    set.notes.emplace_back(
        "Most of WordNet's pointers have one in the other direction, which gives a test triple away.");
    return {std::move(net.pointers)};
}

PartLists<Triple> triples_of_files(const Settings& data, Triples& set) {
    const PartFiles files = part_files_or_folder(data, set.notes);
    EdgeReader reader;
    PartLists<Triple> lists;
    for (std::size_t part = 0; part < files.size(); ++part) {
        if (!files[part].empty()) {
            lists[part] = reader.read(data, files[part], set.notes);
        }
    }
    SortedNames entities = reader.nodes.sorted();
    SortedNames relations = reader.relations.sorted();
    for (std::size_t part = 0; part < files.size(); ++part) {
        put_in_order(lists[part], entities, relations, files[part], set.notes);
    }
    reader.nodes.note_slips("entities", set.notes);
    reader.relations.note_slips("relations", set.notes);
    set.entities = name_kind(set, "entity", std::move(entities.names));
    set.relations = name_kind(set, "relation", std::move(relations.names));
    return lists;
}

void note_unfair_triples(Triples& set, std::span<const Triple> held_out, const std::string& noun) {
    const auto train = std::span(set.triples).first(set.parts.train);
    std::vector<bool> is_trained(set.entities);
    std::vector<bool> is_relation_trained(set.relations);
    for (const Triple& triple : train) {
        is_trained[triple.head] = is_trained[triple.tail] = is_relation_trained[triple.relation] = true;
    }
    const auto note = [&](std::string_view start, const auto& applies) {
        if (const auto count = static_cast<std::size_t>(std::ranges::count_if(held_out, applies)); count > 0) {
            set.notes.push_back(fmt::format("{}: {}.", start, counted(count, noun)));
        }
    };
    note("Also among the training triples",
         [&](const Triple& triple) { return std::ranges::binary_search(train, triple); });
    note("With an entity that no training triple has",
         [&](const Triple& triple) { return !is_trained[triple.head] || !is_trained[triple.tail]; });
    note("With a relation that no training triple has",
         [&](const Triple& triple) { return !is_relation_trained[triple.relation]; });
}

}  // namespace

Triples load_triples(const Settings& data) {
    Triples set;
    PartLists<Triple> lists =
        names_built_in_set(data, "wordnet") ? triples_of_wordnet(set) : triples_of_files(data, set);
    set.triples = join_parts(data, std::move(lists), "triple", set.parts, most_held_out_triples);
    note_unfair_triples(set, std::span(set.triples).subspan(set.parts.train, set.parts.validation),
                        "validation triple");
    note_unfair_triples(set, std::span(set.triples).last(set.parts.test), "test triple");
    set.list_bytes = std::span(set.triples).size_bytes();
    summarize_examples(set, "triple",
                       fmt::format("{} {}, {}", set.entities, set.entities == 1 ? "entity" : "entities",
                                   counted(set.relations, "relation")),
                       fmt::format("triples {} {} {}", set.entities, set.relations, fingerprint(set.triples)));
    return set;
}

}  // namespace gradwire
