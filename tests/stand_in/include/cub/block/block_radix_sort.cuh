#pragma once

#include <functional>

#include "tests/stand_in/block_storage.h"

namespace cub {

template <class Key, int Threads, int PerThread>
class BlockRadixSort {
public:
    using TempStorage = stand_in::BlockStorage<Key, Threads, PerThread>;

    explicit BlockRadixSort(TempStorage& storage) : storage_(storage) {}

    /// In CUB's blocked arrangement: thread 0 ends with the largest keys.
    void SortDescending(Key (&keys)[PerThread]) {
        storage_.apply(keys, [&] { std::sort(storage_.values.begin(), storage_.values.end(), std::greater()); });
    }

private:
    TempStorage& storage_;
};

}  // namespace cub
