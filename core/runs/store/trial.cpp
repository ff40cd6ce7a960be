#include "core/runs/store/trial.h"

namespace gradwire {

TensorTrial Trial::total() const {
    TensorTrial sum;
    for (const TensorTrial& one : tensors) {
        sum.bytes += one.bytes;
        sum.reply_bytes += one.reply_bytes;
        sum.encode_seconds += one.encode_seconds;
        sum.decode_seconds += one.decode_seconds;
        sum.add_seconds += one.add_seconds;
        sum.step_errors += one.step_errors;
        sum.accumulated += one.accumulated;
    }
    return sum;
}

}  // namespace gradwire
