#pragma once

#include <functional>

#include "core/round/ranks/message.h"
#include "core/runs/running/one_run.h"

/// `--distribute runs`: a run's calls of its keeper, as messages to the rank that has the store.
namespace gradwire {

/// Does the run through a keeper that `ask` reaches, and then tells that keeper that it is done. The job's own stop
/// flag and the keeper's both stop it.
void do_run_remotely(const RunJob& job, const std::function<Message(Message)>& ask);

struct KeeperReply {
    Message message;
    bool is_last = false;
};

/// The other end. What the keeper throws goes back to the run.
KeeperReply answer_for(RunKeeper& keeper, Message request, bool stopping);

}  // namespace gradwire
