#include "launcher/certificate_reloader.h"

#include <sys/stat.h>

#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "tools/tls_properties.h"

namespace mq::launcher {
namespace {

constexpr Duration certificate_poll_interval = 1s;

// Returns a text that changes whenever a file of `properties` does. Returns nothing if one is a pipe or a device, which
// cannot be read twice.
std::optional<std::string> get_files_version(const tools::Properties& properties) {
  std::string version;
  for (const auto& [name, property] : properties.entries) {
    if (!tools::matches_any_pattern(name, "ssl.*.location ssl.*.file")) continue;
    struct stat status{};
    if (property.value == "-" ||
        (stat(property.value.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
      return std::nullopt;
    version += fmt::format("{} {} {} {}.{}\n", status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                           status.st_ctim.tv_nsec);
  }
  return version;
}

Result<CertificateReloader::Contexts> load_contexts(const CertificateReloader::ListenerTls& listener) {
  const tools::TlsConfig config = MQ_TRY(tools::read_tls_properties(listener.properties));
  CertificateReloader::Contexts contexts;
  contexts.server = MQ_TRY(security::Tls::create_for_server(config.files, listener.client_auth));
  MQ_TRY(contexts.server->apply_policy(config.policy));
  if (!listener.is_inter_broker) return contexts;
  contexts.client = MQ_TRY(security::Tls::create_for_client(config.files, config.host_name_verification));
  MQ_TRY(contexts.client->apply_policy(config.policy));
  return contexts;
}

}  // namespace

Result<CertificateReloader::Contexts> CertificateReloader::add_listener(ListenerTls listener) {
  const std::string version = get_files_version(listener.properties).value_or("");
  Contexts contexts = MQ_TRY(load_contexts(listener));
  if (!version.empty()) watches_.push_back({std::move(listener), contexts, version, version});
  return contexts;
}

void CertificateReloader::watch_files(const std::stop_token& stop_token) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stop_requested;
  while (!stop_requested.wait_for(lock, stop_token, certificate_poll_interval,
                                  [&] { return stop_token.stop_requested(); })) {
    for (Watch& watch : watches_) watch.poll_files();
  }
}

void CertificateReloader::Watch::poll_files() {
  const std::string version = get_files_version(listener.properties).value_or(loaded_version);
  // Files that have changed since the last poll may be incomplete.
  if (std::exchange(polled_version, version) != version) return last_error.clear();
  if (version == loaded_version) return;
  const Result<Contexts> new_contexts = load_contexts(listener);
  const std::string listener_name = listener.name.empty() ? "the listener" : "listener " + quote(listener.name);
  if (!new_contexts) {
    if (std::exchange(last_error, new_contexts.error().message) != new_contexts.error().message)
      log::error("{} keeps its previous certificates: {}", listener_name, last_error);
    return;
  }
  contexts.server->swap_context(*new_contexts->server);
  if (contexts.client) contexts.client->swap_context(*new_contexts->client);
  loaded_version = version;
  log::info("reloaded the certificates of {}", listener_name);
}

}  // namespace mq::launcher
