#pragma once
#include <memory>
#include <mutex>
#include <string>

#include "env/loop.h"

struct ssl_ctx_st;
struct ssl_st;

namespace mq::security {

struct TlsPolicy;

// Each is the path of a PEM file, or PEM text. It may be empty if the client or server does not need it.
struct TlsFiles {
  std::string certificate;  // The certificate, followed by its chain.
  std::string key;          // If empty, the key is read from the `certificate` file.
  std::string authorities;  // If empty, the system's trusted CAs are used.
  std::string key_password;
};

enum class ClientCertificates { none, requested, required };
enum class HostNameVerification { checked, unchecked };

// A thread-safe client or server context for TLS 1.2 or later. After a failed handshake, the first read fails with
// sasl_authentication_failed and the cause.
class Tls {
 public:
  [[nodiscard]] static Result<std::shared_ptr<const Tls>> create_for_server(const TlsFiles& files,
                                                                            ClientCertificates client_auth);
  [[nodiscard]] static Result<std::shared_ptr<const Tls>> create_for_client(
      const TlsFiles& files, HostNameVerification host_name_verification);
  Tls(const TlsFiles& files, bool is_server);
  Tls(const Tls&) = delete;
  ~Tls();

  // Must be called before the first connection. Fails if `policy` allows no cipher suite that mq has.
  [[nodiscard]] Result<> apply_policy(const TlsPolicy& policy) const;
  // Exchanges the certificates and trusted CAs with those of `other`. Established connections are not affected.
  void swap_context(const Tls& other) const;

  // If the client presents a certificate, its subject name (RFC 2253) is stored in `subject` before the first byte is
  // read.
  [[nodiscard]] std::unique_ptr<env::Socket> accept_connection(env::Loop& loop, std::unique_ptr<env::Socket> socket,
                                                               std::shared_ptr<std::string> subject) const;
  [[nodiscard]] std::unique_ptr<env::Socket> connect(env::Loop& loop, std::unique_ptr<env::Socket> socket,
                                                     const std::string& host) const;

 private:
  [[nodiscard]] Result<> load_files();
  [[nodiscard]] ssl_st* create_session() const;

  TlsFiles files_;
  mutable std::mutex context_mutex_;
  mutable ssl_ctx_st* context_;
  HostNameVerification host_name_verification_ = HostNameVerification::checked;
};

}  // namespace mq::security
