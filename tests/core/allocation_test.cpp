#include <dlfcn.h>
#include <cstdlib>

#include "core/round/training/trainer.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

std::atomic<bool> counting;
std::atomic<int> own_allocations;

/// oneDNN may allocate as it likes.
bool is_own_code(void* address) {
    Dl_info caller{};
    return dladdr(address, &caller) != 0 &&
           std::string_view(caller.dli_fname).find("libdnnl") == std::string_view::npos;
}

int allocations_in(const std::function<void()>& work) {
    own_allocations = 0;
    counting = true;
    work();
    counting = false;
    return own_allocations;
}

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes) {
    if (counting && is_own_code(__builtin_return_address(0))) {
        ++own_allocations;
    }
    return std::malloc(bytes);
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }

class AllocationTest : public QObject {
    Q_OBJECT

private slots:
    void the_counter_sees_an_allocation() {
        QVERIFY(allocations_in([] { normal_values(3, 1); }) > 0);
    }

    void rounds_allocate_nothing() {
        const SyntheticData data;
        const auto backend = make_cpu_backend(1);
        Inputs inputs;
        for (const auto& [name, method] : methods_of(compressors)) {
            RunMemory memory(*backend);
            Trainer trainer(
                settings_of({"model.name=resnet20", "training={workers=2, batch_size=2, rounds=9, evaluate_every=2}",
                             "optimizer={momentum=0.9, schedule={kind='step', rounds=[2]}}",
                             "network.workers_per_node=2", "compression={two_way=true, error_feedback='vanilla'}",
                             "compression.compressor=" + name}),
                1, inputs, memory);
            trainer.start();
            trainer.advance();  // oneDNN makes its stream on first use.
            const std::size_t bytes = memory.bytes();
            QCOMPARE(allocations_in([&] { trainer.advance(), trainer.advance(); }), 0);
            QCOMPARE(memory.bytes(), bytes);
        }
    }
};

QTEST_GUILESS_MAIN(AllocationTest)
#include "allocation_test.moc"
