#pragma once

#include "core/analysis/advice/question.h"

namespace gradwire {

/// How to get a codec in the framework that has the question's topology: PyTorch's DDP or BytePS.
struct FrameworkCode {
    std::string framework;
    std::string python;  ///< Empty if the framework lacks the codec.
};

/// `settings` are a variant's, or null for no compression.
FrameworkCode code_for(const Settings* settings, const Question& question);

}  // namespace gradwire
