#pragma once

#include "core/data/speech/layout.h"

namespace gradwire {

/// Marks the recordings that validation_list.txt names, in the Speech Commands layout.
void hold_out_validation_set(RecordingFolder& folder, std::vector<std::string>& notes);

/// Marks those that testing_list.txt names, or takes 0 to 4 of spoken digits. If there are none, it marks a fifth and
/// says so.
void hold_out_test_set(RecordingFolder& folder, std::vector<std::string>& notes);

}  // namespace gradwire
