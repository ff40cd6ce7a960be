#include <iostream>

#include "core/runs/experiment/experiment.h"

int main() {
    const gradwire::Settings settings =
        gradwire::parse_experiment("name = 'mine'", "mine.toml").setups.front().settings;
    std::cout << settings.count("training.workers") << " workers, " << settings.count("training.rounds") << " rounds\n";
    return 0;
}
