#include "app/python/engine.h"

#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <thread>

namespace gradwire::python {

struct Request {
    FunctionRef<void()> call;
    std::optional<std::string> failure;
    bool is_done = false;
};

namespace {

thread_local Engine* engine_of_thread = nullptr;

/// Returns what should end the whole work, such as a KeyboardInterrupt.
std::exception_ptr answer(Request& request) {
    try {
        request.call();
    } catch (const nb::python_error& error) {
        request.failure = error.what();
        return error.matches(PyExc_Exception) ? nullptr : std::current_exception();
    } catch (const std::exception& error) {
        request.failure = error.what();
    }
    return nullptr;
}

}  // namespace

struct Engine::Mailbox {
    void change(FunctionRef<void()> action) {
        const std::scoped_lock lock(mutex);
        action();
        changed.notify_all();
    }

    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Request*> requests;
    const FunctionRef<void()>* work = nullptr;
    std::exception_ptr failure;
    bool is_closing = false;
    std::thread thread;
};

Engine::Engine() : box_(std::make_unique<Mailbox>()), process_(getpid()) {
    box_->thread = std::thread([this] { serve(); });
}

Engine::~Engine() {
    if (is_orphan()) {  // It would wait for ever for a thread that is not there.
        [[maybe_unused]] const Mailbox* abandoned = box_.release();
        return;
    }
    box_->change([&] { box_->is_closing = true; });
    box_->thread.join();
}

Engine& Engine::current() { return *engine_of_thread; }

bool Engine::is_orphan() const { return process_ != getpid(); }

void Engine::serve() {
    engine_of_thread = this;
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);  // The threads that it starts inherit this.
    while (true) {
        {
            std::unique_lock lock(box_->mutex);
            box_->changed.wait(lock, [&] { return box_->work != nullptr || box_->is_closing; });
            if (box_->is_closing) {
                return;
            }
        }
        try {
            (*box_->work)();
        } catch (...) {
            box_->failure = std::current_exception();
        }
        box_->change([&] { box_->work = nullptr; });
    }
}

void Engine::run(FunctionRef<void()> work) {
    if (is_orphan()) {
        throw std::runtime_error("this object belongs to the process that was forked. Make a new one here.");
    }
    if (std::exchange(is_in_use_, true)) {
        throw std::runtime_error("an earlier call on this object has not returned yet.");
    }
    Mailbox& box = *box_;
    box.change([&] { box.work = &work; });
    std::exception_ptr interruption;
    for (bool has_ended = false; !has_ended;) {
        Request* request = nullptr;
        {
            const nb::gil_scoped_release others_may_run;
            std::unique_lock lock(box.mutex);
            box.changed.wait_for(lock, std::chrono::milliseconds(50),
                                 [&] { return box.work == nullptr || !box.requests.empty(); });
            has_ended = box.work == nullptr;
            if (!box.requests.empty()) {
                request = box.requests.front();
                box.requests.pop_front();
            }
        }
        if (request != nullptr) {
            const std::exception_ptr raised = answer(*request);
            interruption = raised ? raised : interruption;
            box.change([&] { request->is_done = true; });
        }
        if (PyErr_CheckSignals() != 0) {
            interruption = std::make_exception_ptr(nb::python_error());
        }
        if (interruption) {
            stop = true;
        }
    }
    is_in_use_ = false;
    if (const std::exception_ptr failure = std::exchange(box.failure, nullptr); interruption || failure) {
        std::rethrow_exception(interruption ? interruption : failure);
    }
}

void Engine::in_python(FunctionRef<void()> call) const {
    Request request{call};
    std::unique_lock lock(box_->mutex);
    box_->requests.push_back(&request);
    box_->changed.notify_all();
    box_->changed.wait(lock, [&] { return request.is_done; });
    if (request.failure) {
        throw std::runtime_error(*request.failure);
    }
}

Guest keep(nb::object object) {
    return {new nb::object(std::move(object)), [](const nb::object* kept) {
                const nb::gil_scoped_acquire lock;
                delete kept;
            }};
}

nb::object to_numpy(std::vector<float> values) {
    auto* kept = new std::vector<float>(std::move(values));
    const nb::capsule owner(kept, [](void* gone) noexcept { delete static_cast<std::vector<float>*>(gone); });
    return nb::ndarray<nb::numpy, float>(kept->data(), {kept->size()}, owner).cast();
}

std::span<const float> values_of(const Floats& array, std::size_t length) {
    if (array.size() != length) {
        throw std::runtime_error("an array has " + std::to_string(array.size()) + " values, but must have " +
                                 std::to_string(length) + '.');
    }
    return {array.data(), length};
}

}  // namespace gradwire::python
