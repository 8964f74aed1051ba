#pragma once
#include "client/cluster.h"
#include "env/system_loop.h"

namespace mq::tools {

// Runs `loop` until `task` has completed, and returns its result. Returns nullopt if a job has stopped `loop` first,
// which must then not be run again.
template <class T>
std::optional<T> run_until_stopped(env::SystemLoop& loop, Task<T> task) {
  std::optional<T> result;
  spawn(std::move(task), [&](T value) {
    result.emplace(std::move(value));
    loop.stop();
  });
  loop.run();
  return result;
}

template <class T>
T run_until_complete(env::SystemLoop& loop, Task<T> task) {
  return *run_until_stopped(loop, std::move(task));
}

// Prints "waiting for `subject`" if the object exists for `wait_notice_delay` and no other diagnostic is printed in
// that time.
class WaitNotice {
 public:
  WaitNotice(env::Loop& loop, std::string subject);

 private:
  std::unique_ptr<env::Timer> timer_;
};

// A blocking interface to a Cluster with its own event loop: session.run(delete_topic, name).
class Session {
 public:
  // `wait_subject` is the subject of each operation's WaitNotice.
  Session(client::ClusterOptions options, std::string wait_subject)
      : cluster_(*loop_, std::move(options)), wait_subject_(std::move(wait_subject)) {}

  void set_wait_subject(std::string wait_subject) { wait_subject_ = std::move(wait_subject); }

  template <class Operation, class... Args>
  auto run_task(Operation operation, Args&&... args) {
    const WaitNotice wait_notice(*loop_, wait_subject_);
    return run_until_complete(*loop_, std::invoke(operation, cluster_, std::forward<Args>(args)...));
  }
  [[nodiscard]] const client::Cluster& get_cluster() const { return cluster_; }

 private:
  std::unique_ptr<env::SystemLoop> loop_ = env::SystemLoop::make();
  client::Cluster cluster_;
  std::string wait_subject_;
};

// The first SIGINT, SIGTERM or SIGHUP calls `on_first_signal`, which should finish the job. A second signal terminates
// the process. An ignored SIGHUP, as under nohup(1), stays ignored.
class InterruptHandler {
 public:
  InterruptHandler(env::SystemLoop& loop, Job on_first_signal);

  [[nodiscard]] bool is_interrupted() const { return signal_ != 0; }
  [[nodiscard]] int get_exit_status() const { return 128 + signal_; }

 private:
  int signal_ = 0;
};

}  // namespace mq::tools
