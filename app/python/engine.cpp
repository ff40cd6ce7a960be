#include "app/python/engine.h"

#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>

namespace gradwire::python {
namespace {

struct Request {
    FunctionRef<void()> work;
    std::optional<std::string> failure;
    bool is_done = false;
};

struct Mailbox {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Request*> requests;

    void change(FunctionRef<void()> action) {
        const std::scoped_lock lock(mutex);
        action();
        changed.notify_all();
    }
};

/// Never destroyed, because an engine may still be waiting at it when the program ends.
Mailbox& mailbox() {
    static auto* const one = new Mailbox;
    return *one;
}

/// Returns what should end the whole call, such as a KeyboardInterrupt.
std::exception_ptr answer(Request& request) {
    std::exception_ptr interruption;
    try {
        request.work();
    } catch (const nb::python_error& error) {
        request.failure = error.what();
        interruption = error.matches(PyExc_Exception) ? nullptr : std::current_exception();
    } catch (const std::exception& error) {
        request.failure = error.what();
    }
    mailbox().change([&] { request.is_done = true; });
    return interruption;
}

}  // namespace

Engine::Engine() : thread_([this] { serve(); }) {}

Engine::~Engine() {
    mailbox().change([&] { is_closing_ = true; });
    thread_.join();
}

void Engine::serve() {
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);  // The threads that it starts inherit this.
    while (true) {
        {
            std::unique_lock lock(mailbox().mutex);
            mailbox().changed.wait(lock, [&] { return work_ != nullptr || is_closing_; });
            if (is_closing_) {
                return;
            }
        }
        try {
            (*work_)();
        } catch (...) {
            failure_ = std::current_exception();
        }
        mailbox().change([&] { work_ = nullptr; });
    }
}

void Engine::run(FunctionRef<void()> work) {
    if (std::exchange(is_in_use_, true)) {
        throw std::runtime_error("an earlier call on this object has not returned yet.");
    }
    Mailbox& box = mailbox();
    box.change([&] { work_ = &work; });
    std::exception_ptr interruption;
    for (bool has_ended = false; !has_ended;) {
        Request* request = nullptr;
        {
            const nb::gil_scoped_release others_may_run;
            std::unique_lock lock(box.mutex);
            box.changed.wait_for(lock, std::chrono::milliseconds(50),
                                 [&] { return work_ == nullptr || !box.requests.empty(); });
            has_ended = work_ == nullptr;
            if (!has_ended && !box.requests.empty()) {
                request = box.requests.front();
                box.requests.pop_front();
            }
        }
        if (const std::exception_ptr raised = request == nullptr ? nullptr : answer(*request)) {
            interruption = raised;
        }
        if (PyErr_CheckSignals() != 0) {
            interruption = std::make_exception_ptr(nb::python_error());
        }
        if (interruption) {
            stop = true;
        }
    }
    is_in_use_ = false;
    if (const std::exception_ptr failure = std::exchange(failure_, nullptr); interruption || failure) {
        std::rethrow_exception(interruption ? interruption : failure);
    }
}

void in_python(FunctionRef<void()> work) {
    Request request{work};
    std::unique_lock lock(mailbox().mutex);
    mailbox().requests.push_back(&request);
    mailbox().changed.notify_all();
    mailbox().changed.wait(lock, [&] { return request.is_done; });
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
