#include "common/parallel.hpp"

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
// A thread yields for this long before it sleeps, since waking it takes about as long.
constexpr auto patience = std::chrono::microseconds(200);
constexpr Index cells_per_thread = 40'000;  // about the cost of starting a thread, twice over

struct Abandoned {};

// The next of one thread's own tasks, in a cache line to itself.
struct alignas(128) NextTask {
  std::atomic<Index> task = 0;
};

struct Job {
  Index tasks;
  int thread_count;
  const std::function<void(Index, int)>& work;
  NextTask* next = nullptr;  // by thread
  std::atomic<bool> failed = false;
  std::exception_ptr failure = {};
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
thread_local ThreadPool::Threads* idle_pool = nullptr;

// The tasks are dealt round, so that in a series of jobs a thread finds the same data in its cache. One that
// has done its own helps the others.
void take_tasks(Job& job, int thread) {
  current_job = &job;
  job.attempt([&] {
    const int threads = std::max(job.thread_count, 1);
    for (int turn = 0; turn < threads; ++turn) {
      std::atomic<Index>& next = job.next[(thread + turn) % threads].task;
      for (Index task; next < job.tasks && (task = next.fetch_add(threads)) < job.tasks;) {
        checkpoint();
        job.work(task, thread);
      }
    }
  });
}

template <class Condition>
bool yield_until(Condition is_met) {
  for (const auto end = Clock::now() + patience; !is_met(); std::this_thread::yield()) {
    if (Clock::now() >= end) return false;
  }
  return true;
}

}  // namespace

// A job never waits for a thread that hasn't joined it, so one that is descheduled holds nothing up. The
// mutex is only for going to sleep and waking, since a booster posts jobs that last a few microseconds.
struct ThreadPool::Threads {
  std::vector<std::thread> threads;
  std::vector<NextTask> next_tasks;
  std::mutex mutex;
  std::condition_variable changed;
  std::atomic<Job*> job = nullptr;
  std::atomic<bool> dismissed = false;
  std::atomic<Index> posts = 0, working = 0, sleeping = 0;

  explicit Threads(int count) : next_tasks(std::max(count, 1)) {
    threads.reserve(count);
    try {
      for (int thread = 1; thread < count; ++thread) threads.emplace_back([this, thread] { serve(thread); });
    } catch (const std::system_error&) {
      // The system refused another thread; those that started do the work.
    }
  }

  ~Threads() {
    dismissed = true;
    ++posts;
    wake();
    for (std::thread& one : threads) one.join();
  }

  void wake() {
    if (sleeping == 0) return;
    const std::lock_guard lock(mutex);
    changed.notify_all();
  }

  // Returns whether the condition was met within the polling interval.
  bool sleep_until(auto is_met) {
    std::unique_lock lock(mutex);
    ++sleeping;
    const bool was_met = changed.wait_for(lock, poll_interval, is_met);
    --sleeping;
    return was_met;
  }

  void serve(int thread) {
    for (Index seen = 0;;) {
      const auto is_posted = [&] { return posts != seen; };
      for (bool is_met = yield_until(is_posted); !is_met;) is_met = sleep_until(is_posted);
      seen = posts;
      if (dismissed) return;
      // The caller withdraws its job before it looks at `working`, so one that is still there will last.
      ++working;
      if (Job* const joined = job; joined && thread < joined->thread_count) take_tasks(*joined, thread);
      if (--working == 0) wake();
    }
  }

  void run(Job& next) {
    next.thread_count = std::min(next.thread_count, static_cast<int>(next_tasks.size()));
    next.next = next_tasks.data();
    for (int thread = 0; thread < next.thread_count; ++thread)
      next_tasks[thread].task.store(thread, std::memory_order_relaxed);
    job = &next;
    ++posts;
    wake();
    take_tasks(next, 0);
    job = nullptr;
    const auto is_done = [&] { return working == 0; };
    if (yield_until(is_done)) return;
    while (!sleep_until(is_done)) next.attempt(checkpoint);
  }
};

ThreadPool::ThreadPool(int threads)
    : threads_(std::make_unique<Threads>(threads)), outer_(std::exchange(idle_pool, threads_.get())) {}

ThreadPool::~ThreadPool() { idle_pool = outer_; }

int threads_for(Index cells, int threads) {
  return static_cast<int>(std::clamp<Index>(cells / cells_per_thread, 1, std::max(threads, 1)));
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

void parallel_for(Index tasks, int threads, const std::function<void(Index, int)>& work) {
  Job job{tasks, static_cast<int>(std::min<Index>(threads, tasks)), work};
  Job* const outer_job = current_job;  // a signal handler may itself call the core
  NextTask only;
  if (job.thread_count <= 1) {
    job.next = &only;
    take_tasks(job, 0);
  } else if (ThreadPool::Threads* const pool = std::exchange(idle_pool, nullptr)) {
    pool->run(job);
    idle_pool = pool;
  } else {
    ThreadPool::Threads(job.thread_count).run(job);
  }
  current_job = outer_job;
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace splitwood
