// Threads live for one call from Python. None is left to spin, or to be lost in a fork.
#pragma once

#include "common/common.hpp"

namespace splitwood {

// Set once by the bindings. Throws if the user has asked to stop.
inline void (*throw_if_interrupted)() = nullptr;

// Returns how many of `threads` are worth starting for a job that visits `cells` values.
int threads_for(Index cells, int threads);

// Calls work(task, thread) for each task below `tasks`, and rethrows the first exception.
// A task's result must not depend on the thread that runs it.
void parallel_for(Index tasks, int threads, const std::function<void(Index, int)>& work);

// Runs `work` on this thread as a job, so that its checkpoints can interrupt it.
void run_interruptibly(auto work) {
  parallel_for(1, 1, [&](Index, int) { work(); });
}

// Long tasks call this now and then. It throws once their job has failed or was interrupted.
void checkpoint();

// While one exists, its creator's jobs reuse its threads. Starting them would cost more than a short job.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  struct Threads;

 private:
  std::unique_ptr<Threads> threads_;
  Threads* outer_;
};

}  // namespace splitwood
