#include <algorithm>

#include "core/backend/cpu/operations.h"

namespace gradwire {
namespace {

class CpuBackend final : public HostBackend {
public:
    explicit CpuBackend(std::size_t threads) : team_(threads) {
        install({cpu::make_vector_ops(team_), cpu::make_layer_ops(team_), cpu::make_task_ops(),
                 cpu::make_codec_ops(team_)});
    }

    [[nodiscard]] std::string name() const override { return "cpu"; }
    [[nodiscard]] std::size_t slot_count(std::size_t workers) const override { return std::min(workers, team_.size()); }

    void for_each_group(std::size_t workers, FunctionRef<void(Group)> work) override {
        team_.deal(workers, [&](std::size_t worker, std::size_t thread) {
            work({worker, 1, workers <= team_.size() ? worker : thread});
        });
    }

private:
    cpu::ThreadTeam team_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(std::size_t threads) { return std::make_unique<CpuBackend>(threads); }

}  // namespace gradwire
