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

struct Job {
  Index tasks;
  int thread_count;
  const std::function<void(Index, int)>& work;
  std::atomic<Index> next_task = 0;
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

void take_tasks(Job& job, int thread) {
  current_job = &job;
  job.attempt([&] {
    for (Index task; (task = job.next_task++) < job.tasks;) {
      checkpoint();
      job.work(task, thread);
    }
  });
}

template <class Condition>
void yield_until(Condition is_met) {
  for (const auto end = Clock::now() + patience; !is_met() && Clock::now() < end;) std::this_thread::yield();
}

}  // namespace

// A job never waits for a thread that hasn't joined it, so one that is descheduled holds nothing up.
struct ThreadPool::Threads {
  std::vector<std::thread> threads;
  std::mutex mutex;
  std::condition_variable posted, left;
  Job* job = nullptr;
  bool dismissed = false;
  std::atomic<Index> posts = 0, working = 0;

  explicit Threads(int count) {
    threads.reserve(count);
    try {
      for (int thread = 1; thread < count; ++thread) threads.emplace_back([this, thread] { serve(thread); });
    } catch (const std::system_error&) {
      // The system refused another thread; those that started do the work.
    }
  }

  ~Threads() {
    post(nullptr, true);
    for (std::thread& one : threads) one.join();
  }

  void post(Job* next, bool last) {
    const std::lock_guard lock(mutex);
    job = next;
    dismissed = last;
    ++posts;
    posted.notify_all();
  }

  void serve(int thread) {
    for (Index seen = 0;;) {
      yield_until([&] { return posts != seen; });
      std::unique_lock lock(mutex);
      posted.wait(lock, [&] { return posts != seen; });
      seen = posts;
      if (dismissed) return;
      if (!job || thread >= job->thread_count) continue;
      Job& joined = *job;
      ++working;
      lock.unlock();
      take_tasks(joined, thread);
      lock.lock();
      --working;
      left.notify_one();
    }
  }

  void run(Job& next) {
    post(&next, false);
    take_tasks(next, 0);
    yield_until([&] { return working == 0; });
    std::unique_lock lock(mutex);
    job = nullptr;
    while (!left.wait_for(lock, poll_interval, [&] { return working == 0; })) next.attempt(checkpoint);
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
  if (job.thread_count <= 1) {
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
