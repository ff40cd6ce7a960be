#include "core/data/tables/table.h"

#include <fmt/core.h>

#include <numeric>

#include "core/analysis/results/report.h"
#include "core/base/support/text.h"
#include "core/data/inputs.h"
#include "tests/support/array_files.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

using Classes = std::vector<std::int32_t>;

std::string notes_of(const Dataset& table) { return join(table.notes, "\n"); }

Dataset table_at(const Path& path, const Words& assignments = {}) {
    return load_table(settings_of(Words{"data.path=" + path.string()} + assignments).section("data"));
}

/// One line for each i below `count`: {0} is i, {1} is i mod 2, and {2} is i².
std::string counting_rows(int count, const std::string& pattern) {
    std::string rows;
    for (int i = 0; i < count; ++i) {
        rows += fmt::format(fmt::runtime(pattern), i, i % 2, i * i) + '\n';
    }
    return rows;
}

}  // namespace

class TableTest : public QObject {
    Q_OBJECT

    Folder folder_;

    [[nodiscard]] Dataset load(const std::string& train, const std::string& test, const Words& more = {}) const {
        return table_at(folder_.write("train", train),
                        Words{"data.test_path=" + folder_.write("test", test).string()} + more);
    }
    /// The text is its own test set.
    [[nodiscard]] Dataset load_twice(const std::string& text, const Words& more = {}) const {
        return load(text, text, more);
    }
    [[nodiscard]] Floats features(const std::string& text, const Words& more = {}) const {
        Dataset table = load_twice(text, more);
        table.features.resize(table.features.size() / 2);
        return table.features;
    }
    [[nodiscard]] std::string fault(const std::string& text, const Words& more = {}) const {
        return refusal([&] { static_cast<void>(load_twice(text, more)); });
    }

private slots:
    void categories_are_one_hot_in_place_and_sorted() {
        const Dataset table = load("a,colour,b,y\n1,red,2,yes\n3,blue,4,no\n", "a,colour,b,y\n5,red,6,no\n");
        QCOMPARE(table.extent, (Extent{1, 1, 4}));
        QCOMPARE(table.train_count, 2U);
        QCOMPARE(table.features, (Floats{1, 0, 1, 2, 3, 1, 0, 4, 5, 0, 1, 6}));
        QCOMPARE(table.labels, (Classes{1, 0, 0}));
        VERIFY_CONTAINS(notes_of(table), "2 training rows and 1 test row, 4 features, 2 classes from column 4 (\"y\")");
    }

    void the_way_a_file_is_saved_changes_nothing() {
        const std::string plain = load_twice("x,kind,y\n-1.5,é,0\n2,b,1\n").fingerprint;
        for (const char* text : {
                 "-1.5,é,0\n2,b,1",
                 "-1.5, é, 0\n\n2, b, 1\n  \n",
                 "\uFEFF\"x\";\"kind\";\"y\"\r\n\"-1.5\";\" é \";0\r\n2;b;1\r\n;;\r\n",
                 "x\tkind\ty\r-1.5\té\t0\r2\tb\t1\r",
                 "x|kind|y\n−1.5|e\u0301|0.0\n+2e0|b\u00A0|+1\n",
                 "-1,5;é;0\n2,0;b;1\n",
                 "x,kind,y\n\"-1,5\",é,0\n2,b,1\n",
                 "Report,,\n,,\n# by me, today\nx,kind,y\n-1.5,é,0\nx,kind,y\n2,b,1\n# end\n",
                 "sep=;\nx;kind;y\n-1.5;é;0;\n2;b;1;\n",
                 ",x,kind,y\n0,-1.5,é,0\n1,2,b,1\n",
                 "  x    kind  y\n -1.5  é \t 0\n  2    \"b\"   1 \n",
                 "-1.5 ,é ,0\n2 ,b ,1\n",
                 "-1,5 é 0\n2,0 b 1\n",
                 "# x kind y\n-1.5 é 0\n2 b 1\n",
                 "\"x\" \"kind\" \"y\"\n\"1\" -1.5 \"é\" 0\n\"2\" 2 \"b\" 1\n",
             }) {
            QVERIFY2(load_twice(text).fingerprint == plain, text);
        }
    }

    void quotes_hold_separators_and_line_ends() {
        const std::string text = "x,y\n1,\"a,b\"\n2,\"c\n\"\"d\"\"\"\n";
        QCOMPARE(load_twice(text).class_names, (Words{"a,b", "c\n\"d\""}));
        VERIFY_CONTAINS(fault(text + "3,e,4\n"), "train:5: the row that begins \"3\" has 3 cells, but most have 2");
        VERIFY_CONTAINS(fault(text + "3,\"e\n4,f\n"), "train:5: this row has a quote");
        VERIFY_CONTAINS(fault("\"x,y\n1,2\n"), "train:1: this row has a quote");
    }

    void two_lone_quotes_do_not_swallow_the_rows_between_them() {
        const std::string rows = counting_rows(299, "{2},k{1},{1}");
        VERIFY_CONTAINS(fault("x,kind,y\n" + rows + "1,\",0\n" + rows + "2,\",1\n" + rows),
                        "train:301: a quote opens here and closes on line 601");
        VERIFY_CONTAINS(fault("x,kind,y\n1,\"a,0\n2,b\",1\n" + rows), "train:2: a quote opens here");
        QCOMPARE(load_twice("text,y\n\"good, cheap\nfast\",1\n\"slow\nand dear\",0\n", {"data.header=yes"}).train_count,
                 2U);
    }

    void blanks_beside_another_separator_separate_nothing() {
        QCOMPARE(features("12 ,87 ,1\n13 ,5 ,0\n"), (Floats{12, 87, 13, 5}));
        QCOMPARE(features("Mon Jan 2 2020\t0.5\t1\nMon Jan 2 2020\t2\t0\n"), (Floats{1, 0.5F, 1, 2}));
        QCOMPARE(features("1  2  3  4\t\"a b\"\n5  6  7  8\t\"c d\"\n", {"data.header=no"}),
                 (Floats{1, 2, 3, 4, 5, 6, 7, 8}));
    }

    void gzipped_tables_are_read_like_the_plain_ones() {
        const std::string text = "x,y\n" + counting_rows(10, "{2},{1}");
        const Path packed = gzipped(folder_.write("packed/site.csv.gz", ""), text);
        QCOMPARE(table_at(packed).fingerprint, table_at(folder_.write("plain.csv", text)).fingerprint);
        QCOMPARE(table_at(folder_ / "packed").client_names, Words{"site"});
        VERIFY_CONTAINS(refusal([&] { table_at(folder_.write("cut.gz", read_file(packed).substr(0, 30))); }),
                        "cut short");
    }

    void columns_that_differ_only_in_case_go_by_their_spelling() {
        const std::string train = "t,T,y\n1,2,0\n3,4,1\n";
        QCOMPARE(load(train, "T,t,y\n6,5,1\n").features, (Floats{1, 2, 3, 4, 5, 6}));
        VERIFY_CONTAINS(refusal([&] { static_cast<void>(load(train, "T_,t_,y\n6,5,1\n")); }),
                        "several columns that could be");
    }

    void a_word_among_the_test_labels_leaves_the_numbers_their_classes() {
        const Dataset table = load("x,y\n1,0\n2,1\n", "x,y\n1,0.0\n2,1.0\n3,unknown\n");
        QCOMPARE(table.labels, (Classes{0, 1, 0, 1, 2}));
    }

    void spellings_of_one_word_are_one_category_class_or_client() {
        const Words sites{"data.client=site"};
        const std::string header = "sex,site,y\n";
        const Dataset typed = load(header + "male,east,yes\nMale,East,no\nfemale,west,no\nmale,east,yes\n",
                                   header + "MALE,WEST,yes.\nfemale,east,No.\n", sites);
        QCOMPARE(typed.fingerprint, load(header + "male,east,yes\nmale,east,no\nfemale,west,no\nmale,east,yes\n",
                                         header + "male,west,yes\nfemale,east,no\n", sites)
                                        .fingerprint);
        QCOMPARE(typed.class_names, (Words{"no", "yes"}));
        VERIFY_CONTAINS(notes_of(typed), R"(such as "male" and "Male" count as one)");
        QCOMPARE(load_twice("x,answer\n1,y\n2,Y\n3,n\n4,N\n").classes, 2U);
        QCOMPARE(load("k,y\nM,0\nF,1\n", "k,y\nm,0\n").features, (Floats{0, 1, 1, 0, 0, 1}));
    }

    void letter_case_tells_codes_apart() {
        QCOMPARE(load_twice("genes,y\nAA,0\nAa,1\naa,0\n").extent.channels, 3U);
        QCOMPARE(load_twice("genes,y\nAABB,0\nAaBb,1\naabb,0\n").extent.channels, 3U);
        QCOMPARE(load_twice("x,letter\n1,a\n2,A\n3,7\n4,space\n").class_names, (Words{"7", "A", "a", "space"}));
    }

    void formatted_numbers_are_numbers() {
        QCOMPARE(features("x,y\n12%,0\n0,1\n-2.5 %,1\n"), (Floats{0.12F, 0, -0.025F}));
        QCOMPARE(features("x\ty\n$5\t0\n-$1,250\t1\n($2.50)\t1\n7\t0\n"), (Floats{5, -1250, -2.5F, 7}));
        QCOMPARE(features("x;y\n1,234.5;0\n2,000;1\n12,34,567;0\n1'000;1\n"), (Floats{1234.5F, 2000, 1234567, 1000}));
        QCOMPARE(features("x;y\n1.234,5 €;0\n2.000 €;1\n3 000,25;0\n"), (Floats{1234.5F, 2000, 3000.25F}));
        QCOMPARE(features("age pay y\n-0.5 $6,109.50 0\n1 $7,000 1\n"), (Floats{-0.5F, 6109.5F, 1, 7000}));
        VERIFY_CONTAINS(
            refusal([&] { static_cast<void>(load("x,y\n" + counting_rows(12, "{2} g,{1}"), "x,y\n1 kg,0\n")); }),
            "test:2: column 1");
        QCOMPARE(features("x;y\n(3,1);0\n(4,2);1\n", {"data.header=yes"}), (Floats{1, 0, 0, 1}));
        VERIFY_CONTAINS(fault("x,y\n5%,0\n6,1\n"), "train:3: column 1 (\"x\") has \"6\", but \"5%\" at");
        VERIFY_CONTAINS(fault("x,y\n$5,0\n€6,1\n"), "one unit");
    }

    void row_numbers_are_no_feature() {
        const std::string plain = load_twice("x,y\n" + counting_rows(20, "{2},{1}")).fingerprint;
        QCOMPARE(load_twice(counting_rows(20, "{0},{2},{1}")).fingerprint, plain);
        QCOMPARE(load_twice("PassengerId,x,y\n" + counting_rows(20, "7{2},{2},{1}")).fingerprint, plain);
        QCOMPARE(load_twice("n,x,y\n" + counting_rows(20, "{0}.0,{2},{1}")).extent.channels, 2U);
        QCOMPARE(load_twice("row;x;y\n" + counting_rows(20, "1,0{0:02};{2};{1}")).fingerprint, plain);
        QCOMPARE(load_twice("LIPID,x,y\n" + counting_rows(20, "7{2},{2},{1}")).extent.channels, 2U);
        QCOMPARE(load_twice("rank,x,y\n20,1,1\n" + counting_rows(20, "{0},{2},{1}")).extent.channels, 2U);
        QCOMPARE(load_twice("year,x,y\n" + counting_rows(20, "20{0:02},{2},{1}")).extent.channels, 2U);
    }

    // Between these times, float32 has steps of 128.
    void unix_times_are_standardized_before_they_are_rounded() {
        std::string csv = "time,y\n";
        std::string libsvm;
        for (const float offset : normal_values(1000, 1)) {
            csv += fmt::format("{:.3f},{}\n", 1.7e9 + (10.0 * offset), offset > 0 ? 1 : 0);
            libsvm += fmt::format("{1} 1:{0:.3f}\n", 1.7e9 + (10.0 * offset), offset > 0 ? 1 : 0);
        }
        for (const std::string& text : {csv, libsvm}) {
            const Trained trained =
                train({"data.path=" + folder_.write("times", text).string(), "model.name=logistic"});
            QVERIFY(trained.last("test_accuracy") >= 0.98);
        }
    }

    void exported_weights_say_how_to_use_them() {
        const Path table =
            folder_.write("own.csv", "time,sex,y\n1700000001,m,yes\n1700000005,f,no\n?,m,no\n1700000003,m,no\n");
        Store store(folder_ / "store", Store::Open::or_create);
        run_into(store, experiment_of({"data.path=" + table.string(), "data.test_path=" + table.string(),
                                       "model.name=logistic", "training={workers=1, batch_size=2, rounds=1}"}));
        export_weights(store, store.run(1), folder_ / "w", store.description(1));
        const Value description = read_safetensors(folder_ / "w").description;
        QCOMPARE(to_json(*description.find("classes"), false), R"(["no","yes"])");
        QCOMPARE(to_json(*description.find("mean"), false), "[1700000003.0,0.25,0.75]");
        VERIFY_NEAR(description.find("deviation")->as<Value::List>()->front().number(), std::sqrt(2), 1e-12);
        QCOMPARE(to_json(*description.find("columns"), false),
                 R"([{"number":1,"name":"time","missing":1700000003.0,"percent":false},)"
                 R"({"number":2,"name":"sex","missing":"m","categories":["f","m"]}])");

        const std::string turned = folder_.write("turned.csv", "sex,time,y\nm,1,yes\nf,5,no\n").string();
        VERIFY_CONTAINS(
            refusal([&] {
                train({"data.path=" + turned, "data.test_path=" + turned, "model.name=logistic",
                       "training={workers=1, batch_size=2}", "model.initial_weights=" + (folder_ / "w").string()});
            }),
            R"(trained with the column "time" where the data has "sex")");
    }

    void columns_are_chosen_by_name_or_number() {
        const std::string text = "Class,Site Name,x\n10,north,1\n9,east,2\n";
        const Dataset table = load_twice(text, {"data.label=class", "data.client=site_name"});
        QCOMPARE(table.features, (Floats{1, 2, 1, 2}));
        QCOMPARE(table.class_names, (Words{"9", "10"}));
        QCOMPARE(table.client_names, (Words{"east", "north"}));
        QCOMPARE(table.clients, (Classes{1, 0, 1, 0}));
        QCOMPARE(load_twice(text, {"data.label=1", "data.client=2"}).fingerprint, table.fingerprint);
        VERIFY_CONTAINS(fault(text, {"data.label=clas"}), "Did you mean \"Class\"?");
        VERIFY_CONTAINS(fault(text, {"data.label=4"}), "has only 3 columns");
        VERIFY_CONTAINS(fault(text, {"data.client=x"}), "also the label's column");
        VERIFY_CONTAINS(fault(text + "9,,3\n", {"data.client=2"}), "train:4: the client in column 2");
        VERIFY_CONTAINS(fault("1,0\n2,1\n", {"data.label=y"}), "has no header");
        VERIFY_CONTAINS(fault("y,y\n1,0\n2,1\n", {"data.label=y"}), "both columns 1 and 2");
    }

    void an_unclear_header_is_asked_about() {
        const std::string years = "2019,2020,y\n1,2,0\n3,4,1\n";
        VERIFY_CONTAINS(fault(years), "train:1: the row that begins \"2019\" could be data or the columns' names");
        QCOMPARE(features(years, {"data.header=yes"}), (Floats{1, 2, 3, 4}));
        QCOMPARE(features(years, {"data.label=y"}), (Floats{1, 2, 3, 4}));
        VERIFY_CONTAINS(fault("0,1,2\n5,6,0\n7,8,1\n"), "data.header");
        VERIFY_CONTAINS(fault("a,b\nc,d\n"), "data.header");
        QCOMPARE(features("a,b\nc,d\n", {"data.header=no"}), (Floats{1, 0, 0, 1}));
        QCOMPARE(load_twice("kind,y\n" + counting_rows(8, "k{1},c{1}")).train_count, 8U);
        QCOMPARE(load_twice("k0,c1\n" + counting_rows(8, "k{1},c{1}")).train_count, 9U);
        VERIFY_CONTAINS(fault(counting_rows(8, "k{1},c{1}")), "data.header");
    }

    void files_are_matched_by_column_name() {
        const std::string train = "a,b,y\n1,2,0\n3,4,1\n";
        QCOMPARE(load(train, "Y,B,A\n1,6,5\n").features, (Floats{1, 2, 3, 4, 5, 6}));
        QCOMPARE(load(train, "5,6,1\n").features, (Floats{1, 2, 3, 4, 5, 6}));
        const auto against = [&](const std::string& test) {
            return refusal([&] { static_cast<void>(load(train, test)); });
        };
        VERIFY_CONTAINS(against("a,c,y\n5,6,1\n"), "test: it lacks the column \"b\"");
        VERIFY_CONTAINS(against("a,b,c,y\n5,6,7,1\n"), "has the column \"c\"");
        VERIFY_CONTAINS(against("5,1\n"), "has 2 columns, not the 3");
        VERIFY_CONTAINS(against("a,b,y\n5,6,?\n"), "no row with a label");
        VERIFY_CONTAINS(against("a,b,y\n5,6,yes\n"), "shares no class");
    }

    void missing_values_come_from_training_rows_alone() {
        const Dataset table = load("x\tk\ty\n1\tb\t0\n\tb\t1\n5\t?\t0\nNA\ta\t1\n", "x,k,y\n99,a,0\n-,a,1\nnan,,1\n");
        QCOMPARE(table.features, (Floats{1, 0, 1, 3, 0, 1, 5, 0, 1, 3, 1, 0, 99, 1, 0, 3, 1, 0, 3, 0, 1}));
        VERIFY_CONTAINS(notes_of(table), "Imputed 6 missing values in 2 columns");
        QCOMPARE(features("k,x,y\nnone,1,+\nsome,2,-\n"), (Floats{1, 0, 1, 0, 1, 2}));
    }

    void what_only_the_test_set_has_adds_no_feature() {
        const Dataset table = load("x,e,k,y\n1,,a,0\n2,,b,1\n", "x,e,k,y\n3,7,c,1\n4,8,b,2\n");
        QCOMPARE(table.features, (Floats{1, 1, 0, 2, 0, 1, 3, 0, 0, 4, 0, 1}));
        VERIFY_CONTAINS(notes_of(table), "Left out column 2 (\"e\"): no training row has a value");
        VERIFY_CONTAINS(notes_of(table), "all 0 in 1 test row");
        VERIFY_CONTAINS(notes_of(table), "No training row has the class of 1 test row, such as \"2\"");
    }

    void rows_without_a_label_are_left_out() {
        const Dataset table = load("x,y\n1,0\n100,?\n,1\n", "x,y\n2,0\n");
        QCOMPARE(table.features, (Floats{1, 1, 2}));
        VERIFY_CONTAINS(notes_of(table), "Left out 1 row without a label");
        QCOMPARE(features("x,y\n-,-\n1,0\n2,1\n"), (Floats{1, 2}));
        VERIFY_CONTAINS(notes_of(load_twice("x,y\n1,0\n2,l\n")), "train:3: the label \"l\" is a class");
    }

    void words_among_numbers_are_slips_or_categories() {
        VERIFY_CONTAINS(fault("x,y\n1,0\n2,1\nl0,0\n" + counting_rows(20, "3,{1}")),
                        "train:4: column 1 (\"x\") has \"l0\", a word among");
        VERIFY_CONTAINS(fault("x,y\n" + counting_rows(12, "{0},{1}\nunknown,0")), "train:3: column 1");
        QCOMPARE(features("x,y\n2,0\nmore,1\n4,0\nmore,1\n", {"data.header=yes"}),
                 (Floats{1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 1}));
    }

    void doubtful_numbers_are_refused() {
        VERIFY_CONTAINS(fault("x;y\n1,234;0\n5;1\n"), "train:2: column 1 (\"x\") has \"1,234\", whose comma");
        QCOMPARE(features("x;y\n1,250;0\n0,125;1\n"), (Floats{1.25F, 0.125F}));
        VERIFY_CONTAINS(fault("x;y\n1.250;0\n2,5;1\n"), "decimal commas");
        VERIFY_CONTAINS(fault("x;y\n812;0\n1.250;1\n"), "train:3: column 1 (\"x\") has \"1.250\", whose point");
        for (const char* clear : {"x,y\n812,0\n1.250,1\n", "x;y\n812;0\n1.2500;1\n", "x;y\n812;0.0\n1.250;1.0\n"}) {
            QCOMPARE(features(clear), (Floats{812, 1.25F}));
        }
        QCOMPARE(features("x;y\n2.500;0\n1.250;1\n"), (Floats{2.5F, 1.25F}));
        VERIFY_CONTAINS(fault("x,y\n1,0\n1e39,1\n"), "not a finite float32");
        VERIFY_CONTAINS(fault("x,y\n1,0\n-inf,1\n"), "not a finite float32");
    }

    void ids_are_pointed_out() {
        const Dataset table = load_twice("name,n,y\n" + counting_rows(30, "p{0},{2},{1}"));
        QCOMPARE(table.extent.channels, 1U);
        VERIFY_CONTAINS(notes_of(table), "Left out column 1 (\"name\"): its 30 different texts");
        VERIFY_CONTAINS(notes_of(table),
                        "column 2 (\"n\") rise from row to row. If they are ids, list the column in data.ignore");
    }

    void a_fixed_fifth_is_held_out() {
        const Path path = folder_.write("all.csv", counting_rows(50, "{0}.0,{1}"));
        const Dataset table = table_at(path);
        QCOMPARE(table.train_count, 40U);
        QVERIFY(std::ranges::is_sorted(std::span(table.features).first(40)));
        QVERIFY(!std::ranges::is_sorted(table.features));
        Floats rows(50);
        std::iota(rows.begin(), rows.end(), 0.0F);
        QVERIFY(std::ranges::is_permutation(table.features, rows));
        for (std::size_t i = 0; i < rows.size(); ++i) {
            QCOMPARE(table.labels[i], static_cast<std::int32_t>(table.features[i]) % 2);
        }
        QCOMPARE(table_at(path, {"seeds=[7]"}).fingerprint, table.fingerprint);
        QCOMPARE(table_at(folder_.write("all.svm", counting_rows(50, "{1} 1:{0}"))).fingerprint, table.fingerprint);
        VERIFY_CONTAINS(refusal([&] { table_at(folder_.write("few.csv", "1,0\n2,1\n")); }), "too few to hold out");
    }

    void each_file_of_a_folder_is_a_client() {
        folder_.write("sites/b.data", counting_rows(5, "20,{1}"));
        folder_.write("sites/a.CSV", counting_rows(5, "10,{1}"));
        folder_.write("sites/README.txt", "About");
        folder_.write("sites/sites.names", "About");
        const Dataset table = table_at(folder_ / "sites");
        QCOMPARE(table.client_names, (Words{"a", "b"}));
        QCOMPARE(table.clients.size(), 10U);
        for (std::size_t i = 0; i < table.clients.size(); ++i) {
            QCOMPARE(table.features[i], table.clients[i] == 0 ? 10.0F : 20.0F);
        }
        VERIFY_CONTAINS(notes_of(table), "README.txt, sites.names");
        const Path test = folder_.write("sites/test.csv", "30,1\n");
        QCOMPARE(table_at(folder_ / "sites", {"data.test_path=" + test.string()}).train_count, 10U);
        folder_.write("sites/b.csv", "30,1\n");
        VERIFY_CONTAINS(refusal([&] { table_at(folder_ / "sites"); }), "would both be the client \"b\"");
        VERIFY_CONTAINS(refusal([&] { table_at(folder_.write("bare/a.names", "").parent_path()); }), "without tables");
    }

    void equal_numbers_are_one_class_but_never_one_client() {
        const Dataset table =
            load_twice("x;site;y\n1;1.1;2\n2;1.10;2,0\n3;01;10,0\n4;1;2\n5;10;2\n6;9;2\n", {"data.client=site"});
        QCOMPARE(table.client_names, (Words{"01", "1", "1.1", "1.10", "9", "10"}));
        QCOMPARE(table.clients, (Classes{2, 3, 0, 1, 5, 4, 2, 3, 0, 1, 5, 4}));
        QCOMPARE(table.class_names, (Words{"2", "10.0"}));
        VERIFY_CONTAINS(notes_of(table), R"(such as "2" and "2.0" count as one)");
    }

    void classes_with_a_single_row_are_named() {
        const Dataset table = load("x,y\n1,no\n2,yes\n3,yse\n6,Total\n", "x,y\n1,no\n2,yes\n");
        VERIFY_CONTAINS(notes_of(table), R"(a mistyped label: "Total", "yse".)");
    }

    void rows_that_begin_with_a_hash_are_comments_unless_most_do() {
        const std::string rows = "1,5,0\n2,6,1\n3,7,0\n";
        const Dataset table = load_twice("#,x,y\n" + rows + "#4,8,1\n# checked by Ann, May\n");
        QCOMPARE(table.fingerprint, load_twice(rows).fingerprint);
        VERIFY_CONTAINS(notes_of(table), "train:5: skipped as comments the 1 of 4 rows that begin with #");
        QCOMPARE(load_twice(rows + "#N/A,8,1\n").train_count, 4U);
        VERIFY_CONTAINS(fault(rows + "#DIV/0!,8,1\n"), "a word among");
        const std::string colours = "c,x,y\n#f00,1,0\n#0f0,2,1\n";
        QCOMPARE(load_twice(colours).train_count, 2U);
        VERIFY_CONTAINS(notes_of(load_twice(colours + "red,3,0\n")), "read as data the 2 of 3 rows");
    }

    void rows_shorter_than_the_header_below_are_titles() {
        for (const char* pattern : {"k{1},{0},{1}", "k{1},a{1},c{1}"}) {
            const std::string rows = counting_rows(8, pattern);
            const std::string table = "k,x,y\n" + rows;
            for (const char* title : {"Survey,today,\n", "2024,,\n", "Penguins, Palmer\nExported:,2024-01-05,\n"}) {
                const Dataset titled = load_twice(title + table);
                QCOMPARE(titled.fingerprint, load_twice(table).fingerprint);
                VERIFY_CONTAINS(notes_of(titled), "train:1: skipped");
            }
            QCOMPARE(load_twice("k,x,\n" + rows, {"data.header=yes"}).train_count, 8U);
        }
    }

    void files_follow_the_first_that_has_a_header() {
        folder_.write("mixed/a.csv", "1,2,0\n");
        folder_.write("mixed/b.csv", "p,q,y\n3,4,1\n");
        folder_.write("mixed/c.csv", "y,q,p\n0,6,5\n");
        const Dataset table =
            table_at(folder_ / "mixed", {"data.test_path=" + folder_.write("test", "7,8,1\n").string()});
        QCOMPARE(table.features, (Floats{1, 2, 3, 4, 5, 6, 7, 8}));
    }

    void a_comma_among_words_is_no_decimal_comma() {
        VERIFY_CONTAINS(fault("k;price;y\n1,2;950;0\nnone of;1,200;1\nall;5;0\n"), "\"1,200\", whose comma");
    }

    void a_quoted_number_is_neither_a_column_nor_a_header() {
        VERIFY_CONTAINS(fault("3,0,0\n4,1,1\n0,2,0\n", {"data.label='3'"}), "remove the quotes");
        VERIFY_CONTAINS(fault("y,x\n0,1\n1,2\n", {"data.label='1'"}), "remove the quotes");
        QCOMPARE(features("0,1,2\n5,6,0\n7,8,1\n", {"data.label='2'"}), (Floats{5, 6, 7, 8}));
    }

    void training_rows_decide_the_type_of_a_column() {
        VERIFY_CONTAINS(refusal([&] { static_cast<void>(load("x,y\n1,0\n2,1\n", "x,y\nunk,0\nunk,1\n")); }),
                        "test:2: column 1 (\"x\") has \"unk\", a word among numbers");
        QCOMPARE(load("a,0\nb,1\n", "7,0\n", {"data.header=no"}).features, (Floats{1, 0, 0, 1, 0, 0}));
    }

    void numbers_lose_their_unit_and_dates_are_pointed_out() {
        const std::string rows = counting_rows(12, "{0} g,2007-11-1{0},k{0},{1}");
        const std::string notes = notes_of(load_twice("mass,day,kind,y\n" + rows + rows));
        VERIFY_CONTAINS(notes, R"(Read column 1 ("mass") as numbers of "g")");
        QCOMPARE(features("x,y\n" + counting_rows(12, "{2}kg,{1}")), features("x,y\n" + counting_rows(12, "{2},{1}")));
        VERIFY_CONTAINS(notes, R"(column 2 ("day") into 12 features)");
        VERIFY_CONTAINS(notes, "data.ignore");
        QVERIFY(notes.find("kind") == std::string::npos);
    }

    void ignored_columns_are_no_features() {
        const std::string text = "id,x,share,y\n7,1,5%,0\n8,2,6%,1\n";
        QCOMPARE(features(text, {"data.ignore=['ID', 3]"}), (Floats{1, 2}));
        VERIFY_CONTAINS(fault(text, {"data.ignore=[1, 'shar']"}), R"(no column "shar". Did you mean "share"?)");
        VERIFY_CONTAINS(fault(text, {"data.ignore=['y']"}), "holds the labels");
        VERIFY_CONTAINS(fault("0 1:1\n1 1:2\n", {"data.ignore=[1]"}), "Leave the key out");

        const Words run{"data.path=" + folder_.write("wide.csv", "a,b,y\n" + counting_rows(10, "{0},{2},{1}")).string(),
                        "model.name=logistic", "training={workers=1, batch_size=1}"};
        Inputs inputs;
        QCOMPARE(inputs.dataset_for(settings_of(run)).extent.channels, 2U);
        QCOMPARE(inputs.dataset_for(settings_of(run + Words{"data.ignore=[1]"})).extent.channels, 1U);
        const auto identity = [&](const std::string& choice) {
            return make_plan(experiment_of(run + Words{choice}), *make_cpu_backend(1)).runs.at(0).record.identity;
        };
        QCOMPARE(identity("data.ignore=[1]"), identity("data.ignore=['a']"));
        QVERIFY(identity("data.ignore=[1]") != identity("data.ignore=[2]"));
    }

    void a_table_that_is_its_own_test_set_is_noted() {
        const Path path = folder_.write("own.csv", "1,0\n2,1\n");
        const std::string notes = notes_of(table_at(path, {"data.test_path=" + (folder_ / "./own.csv").string()}));
        VERIFY_CONTAINS(notes, "the same as data.path");
        VERIFY_CONTAINS(notes, "2 training rows and 2 test rows");
    }

    void classes_and_clients_that_go_unused_are_noted() {
        const Words run{"data.path=" + folder_.write("sorted.csv", "1,a,0\n2,a,0\n3,b,1\n4,c,2\n5,c,2\n").string(),
                        "data.test_path=" + folder_.write("test", "6,a,0\n7,b,1\n").string(),
                        "data.header=no",
                        "data.client=2",
                        "model.name=logistic",
                        "training.batch_size=1"};
        const auto notes = [&](const Words& more) {
            return join(make_plan(experiment_of(run + more), *make_cpu_backend(1)).notes, "\n");
        };
        VERIFY_CONTAINS(
            notes({"data.partition=natural", "data.train_limit=3"}),
            "the first 3 of 5 training examples, which have only 2 of the 3 classes and 2 of the 3 clients");
        VERIFY_CONTAINS(notes({"training.workers=2"}), "the data's 3 clients are not the workers");
        const std::string complete = notes({"data.partition=natural", "data.train_limit=4"});
        QVERIFY(complete.find("train_limit") == std::string::npos && complete.find("natural") == std::string::npos);
    }

    void libsvm_is_as_wide_as_its_highest_index() {
        const std::string narrow = "# made up\n-1 \r\n\n+1 qid:4 2:0.5\t1:-2 # note";
        const Dataset table = load(narrow, "1 3:7\n");
        QCOMPARE(table.features, (Floats{0, 0, 0, -2, 0.5F, 0, 0, 0, 7}));
        QCOMPARE(table.labels, (Classes{0, 1, 1}));
        QCOMPARE(load("1 3:7\n", narrow).features, (Floats{0, 0, 7, 0, 0, 0, -2, 0.5F, 0}));
        QCOMPARE(load(narrow, "1\n").features, (Floats{0, 0, -2, 0.5F, 0, 0}));
        QCOMPARE(features("0 1:5\n1 0:6\n"), (Floats{0, 5, 6, 0}));
    }

    void libsvm_faults_name_their_line() {
        VERIFY_CONTAINS(fault("0 1:1\n1 2:x\n"), "train:2: \"2:x\" is not a LIBSVM feature");
        VERIFY_CONTAINS(fault("0 1:1\n1 2:1 2:3\n"), "train:2: index 2 appears twice");
        VERIFY_CONTAINS(fault("0,1 1:1\n"), "train:1: this LIBSVM row begins with \"0,1\"");
        VERIFY_CONTAINS(fault("0 1:0,5 2:1,5\n1 1:2,5 3:0,5\n"), "train:1: the LIBSVM feature \"1:0,5\" has a decimal");
        VERIFY_CONTAINS(fault("no 1:1 2:1\nyes 1:1 3:1\n"), "train:1: this LIBSVM row begins with \"no\"");
        QCOMPARE(load_twice("2024-01-05 10:30,0\n2024-01-06 11:30,1\n", {"data.header=no"}).train_count, 2U);
        VERIFY_CONTAINS(fault("0 1:nan\n"), "not a finite float32");
        VERIFY_CONTAINS(fault("0 1:1\n1 1:2\n", {"data.label=1"}), "Leave the key out");
        VERIFY_CONTAINS(fault("0\n1\n", {"data.format=csv"}), "only one column");
    }

    void what_is_no_table_is_refused() {
        VERIFY_CONTAINS(fault(" \n"), "the file is empty");
        VERIFY_CONTAINS(fault("x,y\n"), "no rows of data");
        VERIFY_CONTAINS(fault("x,y\n1,caf\xE9\n"), "train:2: this line is not UTF-8");
        VERIFY_CONTAINS(fault(std::string("x\0,\0y\0", 6)), "train:1: this line has a NUL byte");
        VERIFY_CONTAINS(fault("a;b,c\nd;e,f\n"), "both commas and semicolons");
        VERIFY_CONTAINS(fault("x,y\n1,a\n2,a\n"), "is \"a\" in every row");
        VERIFY_CONTAINS(fault("x,y\n?,a\n?,b\n", {"data.header=yes"}), "no usable feature");
        VERIFY_CONTAINS(refusal([&] { table_at(folder_ / "absent.csv"); }), "absent.csv: cannot be read");
    }

    void limits_are_refused() {
        VERIFY_CONTAINS(fault("0 99999999999999999999:1\n"), "over the limit of 1000000");
        VERIFY_CONTAINS(fault(counting_rows(126, "{1} 1000000:1")), "252 rows of 1000000 features");
        VERIFY_CONTAINS(fault(counting_rows(1001, "{1},{2}")), "1001 different values");
        VERIFY_CONTAINS(refusal([&] { table_at(folder_.write("prices.csv", counting_rows(30, "{1},{2}.5"))); }),
                        "too many for classes");
        const Path huge = folder_.write("huge.csv", "");
        resize_file(huge, 600'000'000);
        VERIFY_CONTAINS(refusal([&] { table_at(huge); }), "the limit is 500 MB");
    }
};

QTEST_GUILESS_MAIN(TableTest)
#include "table_test.moc"
