#pragma once
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "security/tls.h"
#include "tools/properties.h"

namespace mq::launcher {

// Loads the TLS contexts of a broker's listeners, and loads them again when their files change.
class CertificateReloader {
 public:
  struct ListenerTls {
    std::string name;
    tools::Properties properties;
    security::ClientCertificates client_auth = security::ClientCertificates::none;
    bool is_inter_broker = false;
  };
  struct Contexts {
    std::shared_ptr<const security::Tls> server;
    std::shared_ptr<const security::Tls> client;  // Null, except for the inter-broker listener.
  };

  // The returned contexts stay valid, and use the newest certificates for each new connection.
  [[nodiscard]] Result<Contexts> add_listener(ListenerTls listener);

  [[nodiscard]] bool has_watched_files() const { return !watches_.empty(); }
  // Polls the files until a stop is requested. Files that cannot be loaded are logged, and change no context.
  void watch_files(const std::stop_token& stop_token);

 private:
  struct Watch {
    ListenerTls listener;
    Contexts contexts;
    std::string loaded_version;
    std::string polled_version;
    std::string last_error;

    void poll_files();
  };

  std::vector<Watch> watches_;
};

}  // namespace mq::launcher
