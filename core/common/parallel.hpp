// Threads live for one call from Python. None is left to spin, or to be lost in a fork.
#pragma once

#include <functional>
#include <memory>

#include "common/common.hpp"

namespace splitwood {

// Set once by the bindings. Throws if the user has asked to stop.
inline void (*throw_if_interrupted)() = nullptr;

// How many of `threads` are worth starting for a job that visits `cells` values.
int workers_for(Index cells, int threads);

// Calls work(task, worker) for each task below `tasks`, and rethrows the first exception.
// A task's result must not depend on the worker that runs it.
void parallel_for(Index tasks, int workers, const std::function<void(Index, int)>& work);

// Long tasks call this now and then. It throws once their job has failed or was interrupted.
void checkpoint();

// While one exists, its thread's jobs reuse its helpers. Starting threads would cost more than a short job.
class Team {
 public:
  explicit Team(int threads);
  ~Team();

  struct Helpers;

 private:
  std::unique_ptr<Helpers> helpers_;
  Helpers* outer_;
};

}  // namespace splitwood
