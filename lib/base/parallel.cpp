#include "base/parallel.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

namespace mq {

unsigned get_core_count() { return std::max(1U, std::thread::hardware_concurrency()); }

Result<> for_each_in_parallel(std::size_t count, unsigned thread_count,
                              const std::function<Result<>(std::size_t)>& work) {
  std::vector<Result<>> results(count);
  std::atomic<std::size_t> next_index = 0;
  const auto run_worker = [&] {
    for (std::size_t index = next_index++; index < count; index = next_index++) results[index] = work(index);
  };
  std::vector<std::jthread> workers;
  while (workers.size() + 1 < std::min<std::size_t>(thread_count, count)) workers.emplace_back(run_worker);
  run_worker();
  workers.clear();
  for (const Result<>& result : results) MQ_TRY(result);
  return {};
}

}  // namespace mq
