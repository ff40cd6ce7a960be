#pragma once

#include <cstring>
#include <numeric>

#include "tests/stand_in/block_storage.h"

namespace cub {

template <class T, int Threads>
class BlockReduce {
public:
    using TempStorage = stand_in::BlockStorage<T, Threads>;

    explicit BlockReduce(TempStorage& storage) : storage_(storage) {}

    /// Only thread 0 gets the result; the others get garbage.
    template <class Join>
    T Reduce(T value, Join join) {
        auto& values = storage_.values;
        storage_.apply(&value, [&] {
            values[0] = std::accumulate(values.begin() + 1, values.end(), values[0], join);
            std::memset(&values[1], 0xFF, sizeof values - sizeof(T));
        });
        return value;
    }

private:
    TempStorage& storage_;
};

}  // namespace cub
