#pragma once
#include <functional>
#include <map>
#include <queue>

#include "env/loop.h"
#include "sim/clock.h"

namespace mq::sim {

class Process;

// Virtual time and the single event queue of the simulation. The seed determines the whole run.
class SimulationScheduler {
 public:
  explicit SimulationScheduler(std::uint64_t seed) : clock(seed), random(~seed) {}

  void schedule_after(Duration delay, Job job);
  void run_for(Duration duration);
  // Returns false if `timeout` elapses before `condition` is true.
  bool run_until(const std::function<bool()>& condition, Duration timeout);
  [[nodiscard]] Duration generate_duration(Duration min_duration, Duration max_duration) {
    return min_duration + Duration(random.next_below((max_duration - min_duration).count() + 1));
  }

  ManualClock clock;
  Random random;
  std::function<void(Process&)> after_step;
  std::uint64_t steps = 0;

 private:
  friend class Process;
  struct Event {
    Instant due_time;
    std::uint64_t number = 0;
    std::weak_ptr<Process> process;
    bool is_process_event = false;
    friend bool operator>(const Event& left, const Event& right) {
      return std::tie(left.due_time, left.number) > std::tie(right.due_time, right.number);
    }
  };

  void run_step(Instant deadline);

  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  std::map<std::uint64_t, Job> jobs_;
  std::uint64_t last_number_ = 0;
};

// The jobs of one program on one host. They are deferred while it is paused, and dropped when it is killed.
class Process : public std::enable_shared_from_this<Process> {
 public:
  Process(SimulationScheduler& owner_scheduler, std::string host_name)
      : scheduler(owner_scheduler), host(std::move(host_name)) {}

  std::uint64_t schedule_job(Instant due_time, Job job);
  void cancel_job(std::uint64_t job_id) { std::ignore = jobs_.extract(job_id); }
  void pause_process() { is_paused_ = true; }
  void resume_process();
  void kill_process();

  SimulationScheduler& scheduler;
  const std::string host;
  env::Clock* clock = &scheduler.clock;

 private:
  friend class SimulationScheduler;
  void run_job(std::uint64_t job_id);

  std::map<std::uint64_t, Job> jobs_;
  std::vector<std::uint64_t> deferred_jobs_;
  bool is_paused_ = false;
  bool is_killed_ = false;
};

class Network;

// Runs jobs in order, with occasional delays that simulate a busy thread.
class Loop final : public env::Loop {
 public:
  Loop(std::shared_ptr<Process> owner_process, Network& network)
      : process(std::move(owner_process)), network_(network) {}

  void post(Job job) override;
  void post_after(Duration delay, Job job) override { process->schedule_job(now() + delay, std::move(job)); }
  env::Clock& get_clock() override { return *process->clock; }
  std::unique_ptr<env::Timer> make_timer() override;
  void connect(const env::Address& address, Callback<Result<std::unique_ptr<env::Socket>>> on_complete) override;

  const std::shared_ptr<Process> process;

 private:
  Network& network_;
  Instant last_due_time_;
};

// Runs jobs in any order, with delays that simulate disk latency, including that of a very slow disk.
class WorkerPool final : public env::Executor {
 public:
  explicit WorkerPool(std::shared_ptr<Process> process) : process_(std::move(process)) {}
  void post(Job job) override;
  void continue_with(Job step) override { post(std::move(step)); }

 private:
  std::shared_ptr<Process> process_;
};

}  // namespace mq::sim
