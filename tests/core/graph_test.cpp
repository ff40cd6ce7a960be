#include "core/data/graph/graph.h"

#include <fmt/core.h>

#include <QScopeGuard>
#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/support/text.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

using TripleList = std::vector<Triple>;
using NodeList = std::vector<std::uint32_t>;
using LabelList = std::vector<std::int32_t>;
using PartSizes = std::array<std::size_t, 3>;

Settings data_section(const std::string& toml) {
    return Settings(Settings::flatten(parse_toml("[data]\n" + toml, "run.toml")), {"run.toml"}).section("data");
}

std::string all_notes(const Examples& examples) { return join(examples.notes, "\n"); }

PartSizes part_sizes(const Examples& examples) {
    return {examples.parts.train, examples.parts.validation, examples.parts.test};
}

/// One line for each i below `count`: {0} is i, {1} is i + 1, and {2} is i mod 2.
std::string chain_rows(int count, const std::string& pattern) {
    std::string rows;
    for (int i = 0; i < count; ++i) {
        rows += fmt::format(fmt::runtime(pattern), i, i + 1, i % 2) + '\n';
    }
    return rows;
}

TripleList training_triples(const Triples& set) {
    return {set.triples.begin(), set.triples.begin() + static_cast<std::ptrdiff_t>(set.parts.train)};
}

}  // namespace

#define VERIFY_GRAPH_REFUSAL(load, part) VERIFY_CONTAINS(refusal([&] { static_cast<void>(load); }), part)

class GraphTest : public QObject {
    Q_OBJECT

    Folder folder_;

    /// The line of TOML that names a file with this text.
    [[nodiscard]] std::string file(const std::string& key, const std::string& text) const {
        return fmt::format("{} = '{}'\n", key, folder_.write(key, text).string());
    }
    /// The text is its own test set.
    [[nodiscard]] Triples triples(const std::string& text, const std::string& more = "") const {
        return load_triples(data_section(file("path", text) + file("test_path", text) + more));
    }
    [[nodiscard]] Ratings ratings(const std::string& text, const std::string& more = "") const {
        return load_ratings(data_section(file("path", text) + file("test_path", text) + more));
    }
    [[nodiscard]] LabelledGraph graph(const std::string& edges, const std::string& labels,
                                      const std::string& more = "") const {
        return load_labelled_graph(data_section(file("path", edges) + file("labels_path", labels) + more));
    }

private slots:
    void names_are_numbered_in_sorted_order() {
        QCOMPARE(training_triples(triples("c,s,a\na,r,b\n")), (TripleList{{0, 0, 1}, {2, 1, 0}}));
        QCOMPARE(training_triples(triples("10,9\n9,-1\n")), (TripleList{{1, 0, 0}, {2, 0, 1}}));
        QCOMPARE(training_triples(triples("10,9\n9,x\n")), (TripleList{{0, 0, 1}, {1, 0, 2}}));
        QCOMPARE(triples("007,7\n7,7.0\n").entities, 2U);
        QCOMPARE(training_triples(triples("1000000000000000001,1000000000000000000\n999999999999999999,5\n")),
                 (TripleList{{1, 0, 0}, {3, 0, 2}}));
    }

    void likely_slips_in_names_get_a_note() {
        const Triples spelled = triples("Ann,knows,bob\nbob,knows.,ann\n");
        QCOMPARE(spelled.entities, 3U);
        VERIFY_CONTAINS(all_notes(spelled), "\"Ann\" and \"ann\" count as different entities");
        VERIFY_CONTAINS(all_notes(spelled), "\"knows\" and \"knows.\" count as different relations");
        VERIFY_CONTAINS(all_notes(triples(chain_rows(20, "{0},{1}") + "3,NaN\n")), "numbers, but \"NaN\" is not");
    }

    void the_way_triples_are_saved_changes_nothing() {
        const std::string plain = triples("a\tr\tb\nb\ts\tc\nc\tr\ta\n").fingerprint;
        for (const char* text : {
                 "c,r,a\na,r,b\nb,s,c\na,r,b",
                 "\uFEFF\"Head\";\"RELATION\";\"tail\"\r\n\"a\";r;b\r\n;;\r\nb;s;c\r\nc;r;a\r\n",
                 "My graph\n\nsubject,predicate,object\na,r,b\nsubject,predicate,object\nb,s,c\nc,r,a\n",
                 "Source,Target,Type,Weight\na,b,r,1\nb,c,s,2\nc,a,r,1\n",
                 ",head,relation,tail\n0,a,r,b\n1,b,s,c\n2,c,r,a\n",
                 ",0,1,2\n0,a,r,b\n1,b,s,c\n2,c,r,a\n",
                 "# by me, today\na r b\n  b   s \"c\" \n#end\nc r\ta\n",
                 "\uFEFF# RDF\r\n<a> <r> <b> .\r\n\r\n<b><s><c>. # two\r\n<c>\t<r>\t<a>\t.",
             }) {
            QVERIFY2(triples(text).fingerprint == plain, text);
        }
        QVERIFY(triples("a,r,b\nb,s,c\nc,s,a\n").fingerprint != plain);
        QCOMPARE(triples("x,y,z\nb,a,r\nc,b,s\na,c,r\n", "columns = ['Y', 3, 'x']").fingerprint, plain);
        QCOMPARE(training_triples(triples("# Nodes: 3\n# FromNodeId\tToNodeId\n0\t1\n1\t2\n")),
                 (TripleList{{0, 0, 1}, {1, 0, 2}}));
    }

    void a_doubtful_header_gets_a_note() {
        const Triples with_header = triples("wer,wen\n" + chain_rows(20, "n{0},n{1}"));
        QCOMPARE(with_header.entities, 21U);
        VERIFY_CONTAINS(all_notes(with_header), "path:1: took the row that begins \"wer\" for a header");
        QCOMPARE(triples("wer,wen\n" + chain_rows(20, "n{0},n{1}"), "header = 'no'").entities, 23U);
        const Triples pairs = triples(chain_rows(20, "a{0},b{0}"));
        QCOMPARE(pairs.entities, 40U);
        VERIFY_CONTAINS(all_notes(pairs), "path:1: took the row that begins \"a0\" for data");
        QVERIFY(all_notes(triples(chain_rows(20, "n{0},n{1}"))).find("took the row") == std::string::npos);
    }

    void weights_and_times_are_not_taken_for_nodes() {
        for (const char* pattern : {"{0} {1} 0.5", "{0} {1} 0,5", "{0},{1},17000{0}", "{0},{1},{2}", "n{0},n{1},{0}",
                                    "n{0},n{1},kind{2}", "{0},0.5,{1}", "{0},r,{1},7"}) {
            VERIFY_GRAPH_REFUSAL(triples(chain_rows(9, pattern)), "Set data.columns");
        }
        VERIFY_GRAPH_REFUSAL(triples(chain_rows(1001, "{0},{1},{0}")), "column 2 has over 1000 different values");
        QCOMPARE(triples(chain_rows(9, "{0},{2},{1}")).relations, 2U);
        QCOMPARE(triples(chain_rows(1001, "{0},r{0},{1}")).relations, 1001U);
        VERIFY_CONTAINS(all_notes(triples(chain_rows(9, "{0} {1} 0.5"), "columns = [1, 2]")), "not used: column 3.");
        VERIFY_CONTAINS(all_notes(triples("from,to,weight\n1,2,0.5\n")), "not used: column 3 (\"weight\").");
    }

    void a_folder_holds_the_parts() {
        const Folder parts;
        const std::string path = fmt::format("path = '{}'\n", (parts / "").string());
        VERIFY_GRAPH_REFUSAL(load_triples(data_section(path)), "a folder without train.txt");
        parts.write("Train.TSV", "tail\trelation\thead\nb\tr\ta\nc\tr\tb\nc\tr\tb\n");
        parts.write("dev.txt", "a\tr\tc\n");
        parts.write("test.csv", "head,relation,tail\na,r,b\nc,r,d\n");
        const Triples set = load_triples(data_section(path));
        QCOMPARE(part_sizes(set), (PartSizes{2, 1, 2}));
        QCOMPARE(set.triples, (TripleList{{0, 0, 1}, {1, 0, 2}, {2, 0, 0}, {0, 0, 1}, {2, 0, 3}}));
        VERIFY_CONTAINS(all_notes(set), "Train.TSV: dropped 1 duplicate.");
        VERIFY_CONTAINS(all_notes(set), "Also among the training triples: 1 test triple.");
        VERIFY_CONTAINS(all_notes(set), "With an entity that no training triple has: 1 test triple.");
        VERIFY_GRAPH_REFUSAL(load_triples(data_section(path + "validation = 0.5")),
                             "dev.txt is the validation set already");
        VERIFY_GRAPH_REFUSAL(load_triples(data_section(path + file("test_path", "a,b\n"))),
                             "only one has a column of relations");
        parts.write("valid.txt", "a\tr\tc\n");
        VERIFY_GRAPH_REFUSAL(load_triples(data_section(path)), "both dev.txt and valid.txt");
    }

    void held_out_parts_are_disjoint_and_fixed() {
        const auto split = [&](int count, const std::string& more) {
            return load_triples(data_section(file("path", chain_rows(count, "{0},{1}")) + more));
        };
        const Triples whole = split(100, "");
        const Triples limited = split(100, "train_limit = 40\nvalidation = 0.25");
        QCOMPARE(part_sizes(whole), (PartSizes{80, 0, 20}));
        QCOMPARE(part_sizes(limited), (PartSizes{30, 10, 20}));
        QCOMPARE(std::set(whole.triples.begin(), whole.triples.end()).size(), 100U);
        QCOMPARE(std::set(limited.triples.begin(), limited.triples.end()).size(), 60U);
        QVERIFY(std::ranges::equal(std::span(whole.triples).last(20), std::span(limited.triples).last(20)));
        QVERIFY(training_triples(limited).back().head > 60);
        QCOMPARE(part_sizes(split(11'000, "")), (PartSizes{9000, 0, 2000}));
        QCOMPARE(part_sizes(split(2, "")), (PartSizes{1, 0, 1}));
        VERIFY_GRAPH_REFUSAL(split(1, ""), "which has only 1 triple");
        VERIFY_GRAPH_REFUSAL(split(10, "validation = 0.01"), "holds out none of the 8 triples");
    }

    void ntriples_have_literals_and_may_be_gzipped() {
        const Triples set =
            triples("<a> <r> \"x \\\" . y\" .\n<a> <r> \"x\"@en.\n_:b <r> \"x\"^^<t> .\n<a> <r> _:b.\n");
        QCOMPARE(set.entities, 5U);
        QCOMPARE(set.parts.train, 4U);
        VERIFY_GRAPH_REFUSAL(triples("<a> <r> <b> .\n<a> <r> \"x .\n"), "path:2: \"<a> <r> \"x .\" is not a statement");
        // gzip of "<a> <r> <b> .\n<b> <r> <c> .\n".
        const std::string packed =
            QByteArray::fromHex("1f8b0800000000000203b349b453b02902e2243b053d2e1009e6258378007de4dbae1c000000")
                .toStdString();
        QCOMPARE(graph(packed, "a,x\n<c>,y\n").edges, (TripleList{{0, 0, 1}, {1, 0, 2}}));
        QCOMPARE(graph(packed, "a,x\n<c>,y\n").nodes, 3U);
        VERIFY_GRAPH_REFUSAL(triples(packed.substr(0, 20)), "damaged or cut short");
    }

    void bad_tables_and_settings_are_refused() {
        VERIFY_GRAPH_REFUSAL(triples("a,r,b\nb,r,\n"), "path:2: column 3 is empty");
        VERIFY_GRAPH_REFUSAL(triples("# nothing\n\n"), "has no rows");
        VERIFY_GRAPH_REFUSAL(triples("a\nb\n"), "only one column");
        VERIFY_GRAPH_REFUSAL(triples("from,to\n1,2\n", "columns = ['from', 'too']"), "Did you mean \"to\"?");
        VERIFY_GRAPH_REFUSAL(triples("1,2\n", "columns = [1, 3]"), "count from 1 to 2");
        VERIFY_GRAPH_REFUSAL(triples("1,2\n", "columns = [1, 1]"), "lists a column twice");
        VERIFY_GRAPH_REFUSAL(triples(chain_rows(65'537, "0,r{0},1")), "more than 65536 relations");
        VERIFY_GRAPH_REFUSAL(load_triples(data_section("name = 'synthetic-ratings'")), "Choose \"wordnet\"");
        VERIFY_GRAPH_REFUSAL(load_ratings(data_section("name = 'wordnet'")), "Choose \"synthetic-ratings\"");
        VERIFY_GRAPH_REFUSAL(load_triples(data_section("name = 'wordnet'\ntest_path = '/t'")),
                             "reads none of your files");
        VERIFY_GRAPH_REFUSAL(load_labelled_graph(data_section(file("path", "a,b\n"))), "Set data.labels_path");
        const std::string huge = file("path", "");
        std::filesystem::resize_file(folder_ / "path", 500'000'001);
        VERIFY_GRAPH_REFUSAL(load_ratings(data_section(huge)), "more than 500 MB");
    }

    void labels_join_the_edges() {
        const LabelledGraph set =
            graph("b,r,a\na,s,c\n", "Node,Class,age\nc,10,1\na,9,1\na,9.0,2\nb,NA,3\n",
                  file("test_path", "node,class\nd,9\n") + "label = 'class'\nreverse_edges = true");
        QCOMPARE((PartSizes{set.nodes, set.relations, set.classes}), (PartSizes{4, 4, 2}));
        QCOMPARE(set.edges, (TripleList{{0, 1, 2}, {0, 2, 1}, {1, 0, 0}, {2, 3, 0}}));
        QCOMPARE(part_sizes(set), (PartSizes{2, 0, 1}));
        QCOMPARE(set.labelled, (NodeList{0, 2, 3}));
        QCOMPARE(set.labels, (LabelList{0, 1, 0}));
        VERIFY_CONTAINS(all_notes(set), "Without an edge: 1 labelled node, such as \"d\".");
        VERIFY_CONTAINS(all_notes(set), "left out 1 row without a label");
        const LabelledGraph chain = graph(chain_rows(30, "{0},{1}"), chain_rows(10, "{0},1,0,c{2}"));
        QCOMPARE(part_sizes(chain), (PartSizes{8, 0, 2}));
        for (std::size_t i = 0; i < 10; ++i) {
            QCOMPARE(chain.labels[i], static_cast<std::int32_t>(chain.labelled[i] % 2));
        }
    }

    void labels_that_cannot_be_used_are_refused() {
        const std::string edges = "a,b\nb,c\n";
        VERIFY_GRAPH_REFUSAL(graph(edges, "a,x\nb,y\na,y\n"),
                             "labels_path:3: the node \"a\" has the label \"y\" here, but \"x\" at");
        VERIFY_GRAPH_REFUSAL(graph(edges, "a,x\nb,y\n", file("test_path", "b,y\n")),
                             "test_path:1: the node \"b\" is also at");
        VERIFY_GRAPH_REFUSAL(graph(edges, "a,x\nb,y\n", file("test_path", "c,z\n")), "shares no class");
        VERIFY_GRAPH_REFUSAL(graph(edges, "A,x\nB,y\n"), "no labelled node has an edge");
        VERIFY_GRAPH_REFUSAL(graph(edges, "a,x\nb,x\n"), "every label is \"x\"");
        VERIFY_GRAPH_REFUSAL(graph(chain_rows(30, "{0},{1}"), chain_rows(30, "{0},{1}")), "too many for classes");
    }

    void named_columns_hold_nodes_and_classes() {
        const std::string edges = "a,b\nb,c\n";
        const std::string plain = graph(edges, "a,x\nb,y\nc,x\n").fingerprint;
        for (const char* labels : {
                 "node,label,split\na,x,train\nb,y,train\nc,x,test\n",
                 "label,node\nx,a\ny,b\nx,c\n",
                 "topic,node\nx,a\ny,b\nx,c\n",
                 "Class,ID\nx,a\ny,b\nx,c\n",
                 "year,id,target,split\n1,a,x,u\n1,b,y,u\n2,c,x,v\n",
                 "id,node_id,class\n1,a,x\n2,b,y\n3,c,x\n",
                 "person,id,label_affiliation\na,1,x\nb,2,y\nc,3,x\n",
             }) {
            QVERIFY2(graph(edges, labels).fingerprint == plain, labels);
        }
        VERIFY_GRAPH_REFUSAL(graph(edges, "node,label,class\na,x,u\nb,y,v\n"), "with data.label");
    }

    void ids_and_times_are_not_taken_for_ratings() {
        for (const char* pattern :
             {"u{0},i{0},13064638{0},4", "u{0},{2}.5,{0}", "u{0},i{0},130646381{0}", "{0},u{0},{0},4"}) {
            VERIFY_GRAPH_REFUSAL(ratings(chain_rows(200, pattern)), "ids or times, not ratings. Set data.columns");
        }
        VERIFY_CONTAINS(all_notes(ratings(chain_rows(200, "u{0},i{0},{1}"))), "ratings from 1 to 200.");
        VERIFY_CONTAINS(all_notes(ratings(chain_rows(200, "u{0},i{0},{1},4"), "columns = [1, 2, 3]")),
                        "from 1 to 200.");
        VERIFY_CONTAINS(all_notes(ratings("id,uid,iid,value\n1,7,8,0.5\n2,7,9,5\n")),
                        "1 user, 2 items, ratings from 0.5 to 5.");
    }

    void no_part_of_a_folder_is_skipped_silently() {
        const Folder parts;
        const Settings data = data_section(fmt::format("path = '{}'\n", (parts / "").string()));
        parts.write("train.txt", "a,r,b\nb,r,c\n");
        parts.write("val.txt", "a,r,c\n");
        parts.write("test_old.txt", "c,r,a\n");
        QCOMPARE(load_triples(data).parts.validation, 1U);
        VERIFY_CONTAINS(all_notes(load_triples(data)), "test_old.txt: not read");
        // gzip of "c,r,a\n".
        parts.write("test.txt.gz",
                    QByteArray::fromHex("1f8b08000000000002034bd629d249e40200397ac15706000000").toStdString());
        QCOMPARE(load_triples(data).triples.back(), (Triple{2, 0, 0}));
        parts.write("test.txt", "c,r,a\n");
        VERIFY_CONTAINS(all_notes(load_triples(data)), "test.txt.gz: not read");
    }

    void ids_that_pandas_wrote_as_floats_are_the_same_ids() {
        QCOMPARE(triples("35,36\n36,35.0\n").entities, 2U);
        QCOMPARE(graph("35,36\n", "36,x\n35.0,y\n").nodes, 2U);
    }

    void a_relation_needs_a_head_and_a_tail() {
        VERIFY_GRAPH_REFUSAL(triples("head,relation\na,r\n"), "left for the head and tail. Add the missing column.");
        QCOMPARE(triples("head,relation\na,r\n", "columns = [1, 2]").entities, 2U);
    }

    void wordnet_is_read_from_its_data_files() {
        const Folder data;
        const QByteArray previous = qgetenv("GRADWIRE_DATA");
        const auto restore = qScopeGuard([&] { qputenv("GRADWIRE_DATA", previous); });
        qputenv("GRADWIRE_DATA", (data / "").c_str());
        make_folder(data / "wordnet");
        const Settings settings = data_section("name = 'wordnet'");
        VERIFY_GRAPH_REFUSAL(load_triples(settings), "Install Debian's package wordnet-base");
        data.write("wordnet/data.noun",
                   "  1 licence\n"
                   "00000012 03 n 01 thing 0 001 ~ 00000070 n 0000 | anything\n"
                   "00000070 04 n 02 run 0 race a 003 @ 00000012 n 0000 + 00000012 v 0101 + 00000012 v 0201 | a run\n");
        data.write("wordnet/data.verb", "00000012 38 v 01 run 0 000 01 + 02 00 | move fast\n");
        data.write("wordnet/data.adj", "00000012 00 s 01 quick 0 000 | fast\n");
        data.write("wordnet/data.adv", "00000012 02 r 01 quickly 0 001 \\ 00000012 s 0101 | fast\n");
        const LabelledGraph set = load_labelled_graph(settings);
        QCOMPARE((PartSizes{set.nodes, set.relations, set.classes}), (PartSizes{5, 4, 5}));
        QCOMPARE(set.edges, (TripleList{{0, 3, 1}, {1, 0, 2}, {1, 1, 0}, {4, 2, 3}}));  // In ASCII, + < @ < \ < ~.
        for (std::size_t i = 0; i < 5; ++i) {
            QCOMPARE(set.labels[i], (LabelList{2, 3, 4, 0, 1}[set.labelled[i]]));
        }
        QCOMPARE(part_sizes(load_triples(settings)), (PartSizes{3, 0, 1}));
        data.write("wordnet/data.adj", "00000013 00 s 01 quick 0 000 | fast\n");
        VERIFY_GRAPH_REFUSAL(load_triples(settings), "data.adj: it lacks the synset 00000012");
        data.write("wordnet/data.adj", "00000012 00 s 01 quick 0 001 &");
        VERIFY_GRAPH_REFUSAL(load_triples(settings), "data.adj:1: found the line's end");
    }

    void the_way_ratings_are_saved_changes_nothing() {
        const Ratings plain = ratings("10,5,3.5\n9,7,4\n");
        QCOMPARE((PartSizes{plain.users, plain.ratings[0].user, plain.ratings[0].item}), (PartSizes{2, 0, 1}));
        QCOMPARE(plain.ratings[0].value, 4.0F);
        QCOMPARE(plain.ratings[1].value, 3.5F);
        for (const char* text : {
                 "userId,movieId,rating,timestamp\n9,7,4.0,964982703\n10,5,3.5,964981247\n",
                 "Date;Rating;Item ID;USER\n1.2.2024;3,5;5;10\n2.2.2024;4;7;9\n",
                 "Kunde\tWare\tNote\n10\t5\t3,5\n9\t7\t4\n",
                 "10::5::3.5::1\n9::7::4::2\n",
                 "10 5 3,5\n9 7 4,0\n",
             }) {
            QVERIFY2(ratings(text).fingerprint == plain.fingerprint, text);
        }
        QCOMPARE(ratings("3.5,5,10\n4,7,9\n", "columns = [3, 2, 1]").fingerprint, plain.fingerprint);
        VERIFY_CONTAINS(all_notes(ratings("1,1,2\n1,1,3\n")),
                        "kept 1 rating of an item that the user had rated already");
    }

    void a_bad_rating_is_never_a_zero() {
        for (const char* rating : {"", "NA", "-", "good", "80%", "inf", "1e39", "1,234"}) {
            VERIFY_GRAPH_REFUSAL(ratings(fmt::format("ann;x;4\nbob;y;{}\n", rating)), "path:2: the rating in column 3");
            VERIFY_GRAPH_REFUSAL(ratings(fmt::format("bob;x;{}\nann;x;4\n", rating)), "path:1: the rating in column 3");
        }
        VERIFY_GRAPH_REFUSAL(ratings("1;1;3,5\n1;2;1.234\n"), "have decimal commas");
        VERIFY_GRAPH_REFUSAL(ratings("user,item,timestamp\n1,2,3\n"), "2 columns to use, but 3 are needed");
        VERIFY_GRAPH_REFUSAL(ratings("user_id,user_name,item,rating\n1,a,2,3\n"), "could mean the same");
    }

    void synthetic_ratings_follow_their_formula() {
        const std::string name = "name = 'synthetic-ratings'\nratings = 20000\n";
        const Ratings wide = load_ratings(data_section(name + "users = 1000000000\nitems = 1023"));
        QCOMPARE(part_sizes(wide), (PartSizes{16'000, 0, 4000}));
        QCOMPARE((PartSizes{wide.users, wide.items}), (PartSizes{1'000'000'000, 1023}));
        VERIFY_CONTAINS(all_notes(wide), "synthetic");
        std::vector<double> shares(wide.items);
        double mean = 0;
        for (const Rating& rating : wide.ratings) {
            QVERIFY(rating.user < wide.users);
            shares.at(rating.item) += 1.0 / 20'000;
            mean += rating.value / 20'000;
        }
        VERIFY_NEAR(std::ranges::max(shares), 0.1, 0.01);  // ln 2 / ln 1024
        QVERIFY(shares[0] + shares[1] + shares[2] < 0.15);
        VERIFY_NEAR(mean, 3.5, 0.2);

        const Ratings one_pair = load_ratings(data_section(name + "users = 1\nitems = 1"));
        double squared_steps = 0;
        for (std::size_t i = 1; i < 20'000; ++i) {
            squared_steps += std::pow(one_pair.ratings[i].value - one_pair.ratings[i - 1].value, 2);
        }
        VERIFY_NEAR(std::sqrt(squared_steps / 2 / 19'999), 0.3, 0.01);
    }

    void synthetic_sizes_are_taken_as_given() {
        const Ratings set = load_ratings(data_section("name = 'synthetic-ratings'\nusers = 3\nitems = 2\nratings = 5"));
        QCOMPARE((PartSizes{set.users, set.items, set.ratings.size()}), (PartSizes{3, 2, 5}));
    }
};

QTEST_GUILESS_MAIN(GraphTest)
#include "graph_test.moc"
