#include "parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

namespace splitwood {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto poll_interval = std::chrono::milliseconds(50);
constexpr Index cells_per_worker = 40'000;  // about the cost of starting a thread, twice over

struct Abandoned {};

struct Job {
  std::atomic<Index> next_task = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  std::thread::id caller = std::this_thread::get_id();
  Clock::time_point last_poll = Clock::now();

  void attempt(const std::function<void()>& action) {
    try {
      action();
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }
};

thread_local Job* current_job = nullptr;

}  // namespace

int workers_for(Index cells, int threads) {
  return static_cast<int>(std::clamp<Index>(cells / cells_per_worker, 1, std::max(threads, 1)));
}

void checkpoint() {
  Job* job = current_job;
  if (!job) return;
  if (job->failed) throw Abandoned{};
  // Only the calling thread can run Python's signal handlers.
  if (std::this_thread::get_id() != job->caller || Clock::now() - job->last_poll < poll_interval) return;
  job->last_poll = Clock::now();
  if (throw_if_interrupted) throw_if_interrupted();
}

void parallel_for(Index tasks, int workers, const std::function<void(Index, int)>& work) {
  Job job;
  Job* const outer_job = current_job;  // a signal handler may itself call the core
  const auto take_tasks = [&](int worker) {
    current_job = &job;
    job.attempt([&] {
      for (Index task; (task = job.next_task++) < tasks;) {
        checkpoint();
        work(task, worker);
      }
    });
  };

  std::mutex mutex;
  std::condition_variable helper_finished;
  std::size_t finished = 0;
  std::vector<std::thread> helpers;
  helpers.reserve(workers);
  try {
    for (int worker = 1; worker < std::min<Index>(workers, tasks); ++worker) {
      helpers.emplace_back([&, worker] {
        take_tasks(worker);
        const std::lock_guard lock(mutex);
        ++finished;
        helper_finished.notify_one();
      });
    }
  } catch (const std::system_error&) {
    // The system refused another thread; those that started do the work.
  }

  take_tasks(0);
  std::unique_lock lock(mutex);
  while (!helper_finished.wait_for(lock, poll_interval, [&] { return finished == helpers.size(); })) {
    job.attempt(checkpoint);
  }
  lock.unlock();
  for (std::thread& helper : helpers) helper.join();
  current_job = outer_job;
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace splitwood
