#include "core/runs/running/ranks/remote_keeper.h"

namespace gradwire {
namespace {

enum class Call : std::uint8_t {
    give_up,
    claim,
    restore,
    add_metrics,
    save_checkpoint,
    wants_last_state,
    report_progress,
    end,
    done
};

constexpr double seconds_between_reports = 0.1;

void put_states(Message& message, const RunMemory& memory, bool with_values) {
    message.put(memory.states().size());
    for (const RunMemory::State& state : memory.states()) {
        message.put(state.name);
        message.put(state.bytes);
        message.put(state.may_be_absent);
        if (with_values) {
            memory.backend().read(state.site(), state.data, message.extend(state.bytes));
        }
    }
}

/// Another rank's states, as a memory that the store can save from or restore into.
class StatesOnHost {
public:
    StatesOnHost(Message& request, bool with_values) {
        for (auto left = request.take<std::size_t>(); left != 0; --left) {
            const auto name = request.take<std::string>();
            const auto bytes = request.take<std::size_t>();
            const auto may_be_absent = request.take<bool>();
            memory_.keep_on_host(name, with_values ? request.next(bytes) : std::span(blocks_.emplace_back(bytes)));
            memory_.states_after(memory_.states().size() - 1).front().may_be_absent = may_be_absent;
        }
    }

    [[nodiscard]] const RunMemory& memory() const { return memory_; }

private:
    std::unique_ptr<Backend> backend_ = make_reference_backend();
    RunMemory memory_{*backend_};
    std::vector<Ranks::Bytes> blocks_;
};

/// Calls `visit` for each field that travels as it is.
template <class Report, class Visit>
void for_fields(Report& report, const Visit& visit) {
    const auto each = [&](auto&... fields) { (visit(fields), ...); };
    if constexpr (requires { report.shard; }) {
        each(report.table, report.shard, report.rows, report.received, report.updated);
    } else if constexpr (requires { report.updates; }) {
        each(report.name, report.updates, report.staleness);
    } else {
        each(report.name, report.label_counts, report.examples, report.correct, report.test_examples,
             report.test_correct);
    }
}

template <class Report>
void put_reports(Message& message, const std::vector<Report>& reports) {
    message.put(reports.size());
    for (const Report& report : reports) {
        for_fields(report, [&](const auto& field) { message.put(field); });
    }
}

template <class Report>
void take_reports(Message& message, std::vector<Report>& reports) {
    reports.resize(message.take<std::size_t>());
    for (Report& report : reports) {
        for_fields(report, [&]<class Field>(Field& field) { field = message.take<Field>(); });
    }
}

Message message_of(const RunEnd& end) {
    Message message = Message::of(Call::end, end.status, end.failure, end.position, end.weights.size());
    for (const ArraySource& array : end.weights) {
        message.put(array.name);
        message.put(array.shape);
        const std::vector<float> values = array.whole().values;
        std::ranges::copy(std::as_bytes(std::span(values)), message.extend(values.size() * sizeof(float)).begin());
    }
    put_reports(message, end.clients);
    put_reports(message, end.updates);
    put_reports(message, end.shards);
    message.put(end.description);
    return message;
}

/// Its weights stay in the message.
RunEnd end_in(Message& message) {
    RunEnd end{message.take<Status>()};
    end.failure = message.take<std::string>();
    end.position = message.take<Position>();
    end.weights.resize(message.take<std::size_t>());
    for (ArraySource& array : end.weights) {
        array.name = message.take<std::string>();
        array.shape = message.take<Shape>();
        array.read = [bytes = message.next(element_count(array.shape) * sizeof(float))](std::size_t first,
                                                                                        std::span<float> into) {
            std::memcpy(into.data(), bytes.data() + (first * sizeof(float)), into.size_bytes());
        };
    }
    take_reports(message, end.clients);
    take_reports(message, end.updates);
    take_reports(message, end.shards);
    end.description = message.take<std::string>();
    return end;
}

class RemoteKeeper final : public RunKeeper {
public:
    RemoteKeeper(const std::function<Message(Message)>& ask, const StopFlag& own_stop)
        : ask_(ask), own_stop_(own_stop) {}

    [[nodiscard]] const StopFlag& stop() const { return stop_; }

    void give_up(const std::string& reason) override { call(Message::of(Call::give_up, reason)); }
    bool claim(const std::string& backend, const std::string& device) override {
        return call(Message::of(Call::claim, backend, device)).take<bool>();
    }

    Position restore(const RunMemory& memory) override {
        Message request = Message::of(Call::restore);
        put_states(request, memory, false);
        Message reply = call(std::move(request));
        const auto position = reply.take<Position>();
        for (std::size_t i = 0; i < memory.states().size() && position.round != 0; ++i) {
            const RunMemory::State& state = memory.states()[i];
            memory.backend().write(state.site(), reply.next(state.bytes), state.data);
        }
        return position;
    }

    void add_metrics(std::size_t round, const Metrics& metrics) override {
        call(Message::of(Call::add_metrics, round, metrics));
    }

    void save_checkpoint(const Position& position, const RunMemory& memory) override {
        Message request = Message::of(Call::save_checkpoint, position);
        put_states(request, memory, true);
        call(std::move(request));
    }

    bool wants_last_state(std::size_t bytes, double wall_seconds) override {
        return call(Message::of(Call::wants_last_state, bytes, wall_seconds)).take<bool>();
    }

    void report_progress(std::size_t round, bool evaluates_next) override {
        if (own_stop_ || since_report_.seconds() > seconds_between_reports) {
            call(Message::of(Call::report_progress, round, evaluates_next));
            since_report_.lap();
        }
    }

    void end(const RunEnd& end) override { call(message_of(end)); }

    Message call(Message request) {
        Message reply = ask_(std::move(request));
        stop_ = reply.take<bool>() || own_stop_;
        if (const auto failure = reply.take<std::string>(); !failure.empty()) {
            throw std::runtime_error(failure);
        }
        return reply;
    }

private:
    const std::function<Message(Message)>& ask_;
    const StopFlag& own_stop_;
    StopFlag stop_ = false;
    Stopwatch since_report_;
};

void restore_into(Message& reply, RunKeeper& keeper, Message& request) {
    const StatesOnHost states(request, false);
    const Position position = keeper.restore(states.memory());
    reply.put(position);
    for (const RunMemory::State& state : states.memory().states()) {
        if (position.round != 0) {
            std::copy_n(state.data, state.bytes, reply.extend(state.bytes).begin());
        }
    }
}

void carry_out(Call call, RunKeeper& keeper, Message& request, Message& reply) {
    if (call == Call::give_up) {
        keeper.give_up(request.take<std::string>());
    } else if (call == Call::claim) {
        const auto backend = request.take<std::string>();
        reply.put(keeper.claim(backend, request.take<std::string>()));
    } else if (call == Call::restore) {
        restore_into(reply, keeper, request);
    } else if (call == Call::add_metrics) {
        const auto round = request.take<std::size_t>();
        keeper.add_metrics(round, request.take<Metrics>());
    } else if (call == Call::save_checkpoint) {
        const auto position = request.take<Position>();
        keeper.save_checkpoint(position, StatesOnHost(request, true).memory());
    } else if (call == Call::wants_last_state) {
        const auto bytes = request.take<std::size_t>();
        reply.put(keeper.wants_last_state(bytes, request.take<double>()));
    } else if (call == Call::report_progress) {
        const auto round = request.take<std::size_t>();
        keeper.report_progress(round, request.take<bool>());
    } else if (call == Call::end) {
        keeper.end(end_in(request));
    }
}

}  // namespace

void do_run_remotely(const RunJob& job, const std::function<Message(Message)>& ask) {
    RemoteKeeper keeper(ask, job.stop);
    do_run({job.plan, job.index, job.backend, job.checkpoint_seconds, keeper.stop()}, keeper);
    keeper.call(Message::of(Call::done));
}

KeeperReply answer_for(RunKeeper& keeper, Message request, bool stopping) {
    const auto call = request.take<Call>();
    KeeperReply reply{Message::of(stopping, std::string()), call == Call::done};
    try {
        carry_out(call, keeper, request, reply.message);
    } catch (const std::exception& error) {
        reply.message = Message::of(stopping, std::string(error.what()));
    }
    return reply;
}

}  // namespace gradwire
