#include "core/round/local/local_work.h"

namespace gradwire {
namespace {

class ClientGradient final : public ClientWork {
public:
    explicit ClientGradient(const Context& context)
        : ClientWork(context),
          decay_(decays_after_clipping(run_.settings) ? 0 : coupled_decay(run_.settings)),
          guard_(run_.settings, run_.workload.facts.weights, run_.memory, 0) {}

    void work(const Turn& turn, Group workers) const override {
        for_each_batch(turn, workers, [&](LocalBatch& batch) {
            batch.weights = weights_.received().repeated(batch.group.count);
            batch.gradients = weights_.outbox().of_workers(batch.group);
            static_cast<void>(task_.local_gradients(batch));
        });
        const Batch sent = weights_.outbox().of_workers(workers);
        const ConstBatch x = weights_.received().repeated(workers.count);
        if (guard_.couple(run_.backend.vectors(), decay_, x, sent) > 0) {
            run_.backend.vectors().combine(1, sent, decay_, x, sent);
        }
    }

private:
    float decay_;
    StepGuard guard_;
};

const RegisteredPart<Local> client_gradient{
    {.name = "client-gradient", .help = "The gradient of one batch, at the server's weights."},
    make_part<ClientGradient>};

const bool fedsgd = add_method(
    algorithms, {.name = "fedsgd",
                 .help = "Clients send one gradient, and [optimizer] is the server's.",
                 .source = "McMahan et al. 2017",
                 .without = {"federated.local_", "federated.server_learning_rate", "compression.rescale_residual"},
                 .parts = {"client-gradient", "optimizer"}});

}  // namespace
}  // namespace gradwire
