#include "tests/support/table_rig.h"

namespace gradwire::testing {
namespace {

constexpr std::size_t most_rig_touches = 64;

}  // namespace

TableRig::TableRig(const Words& assignments, std::size_t rows, std::size_t length, Backend& backend)
    : memory(backend),
      settings_(settings_of(Words{"training={mode='embedding', workers=4}"} + assignments)),
      lookup_{{"table", rows, length, most_rig_touches},
              {},
              memory.joined(most_rig_touches, length),
              memory.joined(most_rig_touches, length)},
      round_(settings_, Workload::recorded({}, settings_.count("training.workers"), 100, {&lookup_, 1}), 1, memory),
      table_(*round_.tables().parameters().front()) {
    table_.load(table_.arrays().front(), 0, normal_values(rows * length, 9));
}

void TableRig::round(const TouchRound& touches) {
    List workers;
    lookup_.touches.rows.clear();
    for (const Touch& touch : touches) {
        memory.backend().upload(touch.gradient, lookup_.gradients.row(workers.size()));
        workers.push_back(touch.worker);
        lookup_.touches.rows.push_back(touch.row);
    }
    lookup_.touches.worker_begins = begins_of(workers, settings_.count("training.workers"));
    round_.run(++rounds, true);
}

Floats TableRig::table(std::size_t array) {
    const Parameter::Array& wanted = table_.arrays().at(array);
    Floats values(element_count(wanted.shape));
    table_.save(wanted, 0, values);
    return values;
}

Floats TableRig::everything() {
    Floats all;
    for (std::size_t array = 0; array < table_.arrays().size(); ++array) {
        std::ranges::copy(table(array), std::back_inserter(all));
    }
    return all;
}

Floats TableRig::pulled() const { return memory.backend().download(lookup_.rows.rows(0, lookup_.touches.rows.size())); }

std::vector<TouchRound> mixed_touches(float deviation) {
    std::vector<TouchRound> rounds(6);
    for (std::uint32_t round = 0; round < rounds.size(); ++round) {
        for (const std::uint32_t worker : {0U, 1U, 3U}) {
            const RandomStream random{1, Purpose::check, round, worker};
            for (std::size_t touch = 0; round != 2 && touch < 5 + worker; ++touch) {
                Floats gradient = normal_values(5, random.bits(touch));
                std::ranges::for_each(gradient, [&](float& value) { value *= deviation; });
                rounds[round].push_back({worker, random.bits(touch) % (touch % 2 == 0 ? 23 : 3), gradient});
            }
        }
    }
    return rounds;
}

Floats after_mixed_touches(const Words& assignments, Backend& backend) {
    TableRig rig(assignments, 23, 5, backend);
    for (const TouchRound& touches : mixed_touches()) {
        rig.round(touches);
    }
    return rig.everything();
}

std::vector<Words> small_embedding_runs(const Folder& folder) {
    std::string triples;
    std::string labels;
    for (std::size_t node = 0; node < 30; ++node) {
        const auto name = [](std::size_t number) { return "n" + std::to_string(100 + (number % 30)); };
        triples += name(node) + "\tnext\t" + name(node + 3) + '\n' + name(node) + "\tfar\t" + name(node * 7) + '\n';
        triples += node % 4 == 0 ? name(node) + "\thub\tn100\n" : "";
        labels += name(node) + "\tc" + std::to_string(node % 3) + '\n';
    }
    const Words common{"training={workers=3, batch_size=4, rounds=10, evaluate_every=5}",
                       "optimizer.learning_rate=0.05", "model={dimension=6, deviation=0.5}"};
    const Words graph = common + Words{"data.path=" + folder.write("triples.tsv", triples).string(), "data.header=no"};
    const Words rgcn = graph + Words{"data.labels_path=" + folder.write("labels.tsv", labels).string(),
                                     "model={name='rgcn', hidden=[5, 4], fanout=3}"};
    return {rgcn, rgcn + Words{"model={bases=2, self_loop=false}"},
            graph + Words{"model={name='complex', negatives=3}"}, graph + Words{"model={name='distmult', negatives=2}"},
            common + Words{"model={name='factorization', regularization=0}", "data={users=9, items=11, ratings=200}"}};
}

}  // namespace gradwire::testing
