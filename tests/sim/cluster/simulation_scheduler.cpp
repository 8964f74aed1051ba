#include "sim/cluster/simulation_scheduler.h"

#include "sim/cluster/network.h"

namespace mq::sim {
namespace {

class ProcessTimer final : public env::Timer {
 public:
  explicit ProcessTimer(std::shared_ptr<Process> process) : process_(std::move(process)) {}
  ~ProcessTimer() override { cancel(); }

  void set_deadline(Instant due_time, Job job) override {
    cancel();
    job_id_ = process_->schedule_job(due_time, std::move(job));
  }
  void cancel() override { process_->cancel_job(std::exchange(job_id_, 0)); }

 private:
  std::shared_ptr<Process> process_;
  std::uint64_t job_id_ = 0;
};

}  // namespace

void SimulationScheduler::schedule_after(Duration delay, Job job) {
  events_.push({clock.now() + delay, ++last_number_});
  jobs_[last_number_] = std::move(job);
}

void SimulationScheduler::run_step(Instant deadline) {
  if (events_.empty() || events_.top().due_time > deadline) return clock.advance_time(deadline - clock.now());
  const Event event = events_.top();
  events_.pop();
  clock.advance_time(std::max(event.due_time - clock.now(), Duration{}));
  if (!event.is_process_event) return jobs_.extract(event.number).mapped()();
  if (const auto process = event.process.lock()) process->run_job(event.number);
}

void SimulationScheduler::run_for(Duration duration) {
  run_until([] { return false; }, duration);
}

bool SimulationScheduler::run_until(const std::function<bool()>& condition, Duration timeout) {
  const Instant deadline = clock.now() + timeout;
  while (!condition()) {
    if (clock.now() >= deadline) return false;
    const Instant next_check_time = std::min(deadline, clock.now() + 5ms);
    while (clock.now() < next_check_time) run_step(next_check_time);
  }
  return true;
}

std::uint64_t Process::schedule_job(Instant due_time, Job job) {
  if (is_killed_) return 0;
  const std::uint64_t job_id = ++scheduler.last_number_;
  scheduler.events_.push({due_time, job_id, weak_from_this(), true});
  jobs_.emplace_hint(jobs_.end(), job_id, std::move(job));
  return job_id;
}

void Process::run_job(std::uint64_t job_id) {
  if (is_paused_) return deferred_jobs_.push_back(job_id);
  const auto job = jobs_.extract(job_id);
  if (!job) return;
  ++scheduler.steps;
  job.mapped()();
  if (scheduler.after_step) scheduler.after_step(*this);
}

void Process::resume_process() {
  is_paused_ = false;
  // The deferred jobs get the earliest due times, so that they run before anything posted since.
  Instant due_time;
  for (const std::uint64_t job_id : std::exchange(deferred_jobs_, {}))
    scheduler.events_.push({due_time += 1ns, job_id, weak_from_this(), true});
}

void Process::kill_process() {
  is_killed_ = true;
  std::ignore = std::exchange(jobs_, {});
}

void Loop::post(Job job) {
  SimulationScheduler& scheduler = process->scheduler;
  const Duration delay = scheduler.random.next_bool(0.002) ? scheduler.generate_duration(0ms, 20ms)
                                                           : scheduler.generate_duration(0us, 20us);
  last_due_time_ = std::max(last_due_time_, now() + delay);
  process->schedule_job(last_due_time_, std::move(job));
}

std::unique_ptr<env::Timer> Loop::make_timer() { return std::make_unique<ProcessTimer>(process); }

void Loop::connect(const env::Address& address, Callback<Result<std::unique_ptr<env::Socket>>> on_complete) {
  network_.connect_socket(*this, address, std::move(on_complete));
}

void WorkerPool::post(Job job) {
  SimulationScheduler& scheduler = process_->scheduler;
  const Duration delay = scheduler.random.next_bool(0.03) ? scheduler.generate_duration(0ms, 80ms)
                                                          : scheduler.generate_duration(20us, 2ms);
  process_->schedule_job(scheduler.clock.now() + delay, std::move(job));
}

}  // namespace mq::sim
