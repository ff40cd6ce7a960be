#pragma once

#include "app/python/engine.h"
#include "core/base/support/tensor.h"
#include "core/data/dataset.h"

namespace gradwire::python {

using Shapes = std::vector<std::pair<std::string, Shape>>;

/// One after another in a flat vector.
std::vector<Tensor> laid_out(const Shapes& shapes);

/// The user's model, loss and data, as python/gradwire/_model.py presents them. Inputs::guest holds a shared pointer.
struct TorchModel {
    explicit TorchModel(nb::handle presented);

    Guest object;
    Dataset data;  ///< Only labels and clients, by which the examples are dealt.
    std::vector<Tensor> weights;
    std::vector<Tensor> statistics;
    double flops_per_example;
    std::size_t smallest_batch;
    bool has_labels;
};

}  // namespace gradwire::python
