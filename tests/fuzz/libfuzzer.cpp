// fuzz_<name> CORPUS [FLAG...] writes the seeds into CORPUS and starts fuzzing. fuzz_<name> FILE replays a finding.
#include <cstdint>
#include <filesystem>
#include <fstream>

#include "base/log.h"
#include "fuzz/target.h"

extern "C" int LLVMFuzzerInitialize(const int* argument_count, char*** argv) {
  mq::log::set_level(mq::log::Level::off);
  if (*argument_count < 2 || !std::filesystem::is_directory((*argv)[1])) return 0;
  for (int seed_index = 0; const std::string& seed : mq::fuzz::get_seeds()) {
    std::ofstream(fmt::format("{}/seed-{}", (*argv)[1], seed_index++), std::ios::binary) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  mq::fuzz::run_target({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
