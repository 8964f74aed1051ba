// fuzz_<name> ROUNDS runs the seeds of a target, and ROUNDS deterministic mutations of them.
#include <array>

#include "base/log.h"
#include "base/text.h"
#include "fuzz/target.h"
#include "sim/clock.h"

namespace {

using namespace std::string_view_literals;

constexpr std::array boundary_values{"\0\0\0\0"sv,
                                     "\xff\xff\xff\xff"sv,
                                     "\x7f\xff\xff\xff"sv,
                                     "\x80\0\0\0"sv,
                                     "\x7f\xff\xff\xff\xff\xff\xff\xff"sv,
                                     "\x80\0\0\0\0\0\0\0"sv};

void mutate_input(std::string& input, std::string_view other_seed, mq::sim::Random& random) {
  const std::size_t position = random.next_below(input.size() + 1);
  const std::string_view boundary_value = boundary_values[random.next_below(boundary_values.size())];
  switch (random.next_below(5)) {
    case 0:
      input.erase(position, 1 + random.next_below(8));
      break;
    case 1:
      input.insert(position, other_seed.substr(random.next_below(other_seed.size() + 1), 1 + random.next_below(40)));
      break;
    case 2:
      input.replace(position, boundary_value.size(), boundary_value);
      break;
    default:
      input.replace(position, 1, 1, static_cast<char>(random.next_value()));
  }
}

}  // namespace

int main(int argc, char** argv) {
  mq::log::set_level(mq::log::Level::off);
  const std::vector<std::string> seeds = mq::fuzz::get_seeds();
  for (const std::string& seed : seeds) mq::fuzz::run_target(seed);

  mq::sim::Random random(1);
  for (int remaining_rounds = mq::parse_integer<int>(argc > 1 ? argv[1] : "").value_or(0); remaining_rounds > 0;
       --remaining_rounds) {
    std::string input = seeds[random.next_below(seeds.size())];
    for (auto mutation_count = 1 + random.next_below(4); mutation_count > 0; --mutation_count)
      mutate_input(input, seeds[random.next_below(seeds.size())], random);
    mq::fuzz::run_target(input);
  }
}
