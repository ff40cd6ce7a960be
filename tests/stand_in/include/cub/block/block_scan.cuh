#pragma once

#include <utility>

#include "tests/stand_in/block_storage.h"

namespace cub {

template <class T, int Threads>
class BlockScan {
public:
    using TempStorage = stand_in::BlockStorage<T, Threads>;

    explicit BlockScan(TempStorage& storage) : storage_(storage) {}

    /// The total leaves `initial` out.
    template <class Join>
    void ExclusiveScan(T input, T& output, T initial, Join join, T& total) {
        storage_.apply(&input, [&] {
            T running = std::exchange(storage_.values[0], initial);
            for (std::size_t i = 1; i < storage_.values.size(); ++i) {
                running = join(running, std::exchange(storage_.values[i], join(initial, running)));
            }
            storage_.total = running;
        });
        output = input;
        total = storage_.total;
    }

private:
    TempStorage& storage_;
};

}  // namespace cub
