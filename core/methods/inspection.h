#pragma once

#include <string>
#include <vector>

#include "core/base/support/tensor.h"
#include "core/models/metrics.h"
#include "core/models/tasks/client_report.h"

namespace gradwire {

/// The inside of one round. What a run's methods do not have stays empty.
struct Inspection {
    struct Packet {
        std::string tensor;
        std::size_t bytes;
    };
    struct Mask {
        std::size_t size = 0;                 ///< m
        std::vector<double> mixing;           ///< A, [m, m]
        std::vector<double> encoder;          ///< [m, 3m]
        std::vector<double> singular_values;  ///< Of A.
    };
    struct Popularity {
        std::string table;
        std::vector<double> touches;  ///< Per touched row, falling.
    };

    std::size_t round = 0;

    // Of the first sender.
    std::vector<Tensor> tensors;
    std::vector<float> wanted;    ///< Before error feedback.
    std::vector<float> decoded;   ///< What the server makes of its packets alone.
    std::vector<float> residual;  ///< After the round, with vanilla error feedback.
    std::vector<Packet> packets;

    Mask mask;
    std::vector<ClientReport> clients;
    std::vector<Popularity> popularity;
    std::vector<ShardReport> shards;
};

}  // namespace gradwire
