#include "security/tls.h"

#include <openssl/pem.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/text.h"
#include "security/key_store.h"
#include "security/tls_policy.h"
#include "security/tls_socket.h"

namespace mq::security {
namespace {

// In the functions below, `source` is a path or PEM text. Those that return an int return OpenSSL's status.
bool is_pem_text(const std::string& source) { return source.starts_with(pem_prefix); }

Result<> check_load_status(int status, std::string_view description, const std::string& source) {
  if (status == 1) return {};
  return make_error(ErrorCode::bad_input, "cannot use {} as {} in PEM format: {}",
                    is_pem_text(source) ? "the store or inline text" : quote(source), description,
                    take_openssl_error());
}

OpenSslPointer<BIO> open_pem_text(const std::string& text) {
  return OpenSslPointer<BIO>(MQ_SSL(BIO_new_mem_buf)(text.data(), static_cast<int>(text.size())));
}

// Returns no certificate if any is invalid.
std::vector<OpenSslPointer<X509>> parse_certificates(const std::string& text) {
  const OpenSslPointer<BIO> input = open_pem_text(text);
  std::vector<OpenSslPointer<X509>> certificates;
  char empty_password[] = "";
  while (X509* certificate = MQ_SSL(PEM_read_bio_X509)(input.get(), nullptr, nullptr, empty_password))
    certificates.emplace_back(certificate);
  if (ERR_GET_REASON(MQ_SSL(ERR_peek_last_error)()) != PEM_R_NO_START_LINE) certificates.clear();
  if (!certificates.empty()) MQ_SSL(ERR_clear_error)();
  return certificates;
}

int load_authorities(SSL_CTX* context, const std::string& source) {
  if (!is_pem_text(source)) {
    std::error_code ignored_error;
    return std::filesystem::is_directory(source, ignored_error)
               ? MQ_SSL(SSL_CTX_load_verify_dir)(context, source.c_str())
               : MQ_SSL(SSL_CTX_load_verify_file)(context, source.c_str());
  }
  const auto certificates = parse_certificates(source);
  for (const auto& certificate : certificates) {
    if (MQ_SSL(X509_STORE_add_cert)(MQ_SSL(SSL_CTX_get_cert_store)(context), certificate.get()) != 1) return 0;
  }
  return certificates.empty() ? 0 : 1;
}

int load_certificate_chain(SSL_CTX* context, const std::string& source) {
  if (!is_pem_text(source)) return MQ_SSL(SSL_CTX_use_certificate_chain_file)(context, source.c_str());
  const auto certificates = parse_certificates(source);
  if (certificates.empty() || MQ_SSL(SSL_CTX_use_certificate)(context, certificates.front().get()) != 1) return 0;
  for (std::size_t index = 1; index < certificates.size(); ++index) {
    if (MQ_SSL(SSL_CTX_ctrl)(context, SSL_CTRL_CHAIN_CERT, 1, certificates[index].get()) != 1) return 0;
  }
  return 1;
}

int load_private_key(SSL_CTX* context, const std::string& source, std::string& password) {
  if (!is_pem_text(source)) return MQ_SSL(SSL_CTX_use_PrivateKey_file)(context, source.c_str(), SSL_FILETYPE_PEM);
  const OpenSslPointer<EVP_PKEY> key(
      MQ_SSL(PEM_read_bio_PrivateKey)(open_pem_text(source).get(), nullptr, nullptr, password.data()));
  return key ? MQ_SSL(SSL_CTX_use_PrivateKey)(context, key.get()) : 0;
}

}  // namespace

Tls::Tls(const TlsFiles& files, bool is_server)
    : files_(files),
      context_(MQ_SSL(SSL_CTX_new)(is_server ? MQ_SSL(TLS_server_method)() : MQ_SSL(TLS_client_method)())) {
  MQ_CHECK(context_);
  const auto set_context_parameter = [this](int command, long value) {
    MQ_SSL(SSL_CTX_ctrl)(context_, command, value, nullptr);
  };
  set_context_parameter(SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION);
  set_context_parameter(SSL_CTRL_MODE, SSL_MODE_RELEASE_BUFFERS);
  // Session resumption would accept a certificate that has since expired.
  set_context_parameter(SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF);
  MQ_SSL(SSL_CTX_set_num_tickets)(context_, 0);
  MQ_SSL(SSL_CTX_set_options)(context_, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  MQ_SSL(SSL_CTX_set_cipher_list)(context_, "ECDHE+AESGCM:ECDHE+CHACHA20");
  // The password is set even if it is empty, because OpenSSL would otherwise prompt on the terminal.
  MQ_SSL(SSL_CTX_set_default_passwd_cb_userdata)(context_, files_.key_password.data());
}

Tls::~Tls() { MQ_SSL(SSL_CTX_free)(context_); }

Result<> Tls::load_files() {
  if (!files_.authorities.empty()) {
    MQ_TRY(check_load_status(load_authorities(context_, files_.authorities), "certificate authorities",
                             files_.authorities));
    // As in Java, each certificate of the file is a trust anchor, even an intermediate CA without its root.
    MQ_SSL(X509_VERIFY_PARAM_set_flags)(MQ_SSL(SSL_CTX_get0_param)(context_), X509_V_FLAG_PARTIAL_CHAIN);
  }
  if (files_.certificate.empty()) return {};
  const std::string& key_source = files_.key.empty() ? files_.certificate : files_.key;
  MQ_TRY(check_load_status(load_certificate_chain(context_, files_.certificate), "a certificate", files_.certificate));
  MQ_TRY(check_load_status(load_private_key(context_, key_source, files_.key_password),
                           "the key of the certificate (ssl.key.location, ssl.key.password)", key_source));
  return check_load_status(MQ_SSL(SSL_CTX_check_private_key)(context_), "the key of the certificate (ssl.key.location)",
                           key_source);
}

Result<> Tls::apply_policy(const TlsPolicy& policy) const {
  if (policy == TlsPolicy{}) return {};
  std::string tls_1_2_suites;
  std::string tls_1_3_suites;
  const auto* const ciphers = reinterpret_cast<const OPENSSL_STACK*>(MQ_SSL(SSL_CTX_get_ciphers)(context_));
  for (int index = 0; index < MQ_SSL(OPENSSL_sk_num)(ciphers); ++index) {
    const auto* const cipher = static_cast<const SSL_CIPHER*>(MQ_SSL(OPENSSL_sk_value)(ciphers, index));
    const std::string name = MQ_SSL(SSL_CIPHER_get_name)(cipher);
    const bool is_tls_1_3 = name.starts_with("TLS_");
    const bool is_listed = policy.cipher_suites.empty() || std::ranges::contains(policy.cipher_suites, name) ||
                           std::ranges::contains(policy.cipher_suites, MQ_SSL(SSL_CIPHER_standard_name)(cipher));
    std::string& suites = is_tls_1_3 ? tls_1_3_suites : tls_1_2_suites;
    if (is_listed && (is_tls_1_3 ? policy.allows_tls_1_3 : policy.allows_tls_1_2))
      suites += (suites.empty() ? "" : ":") + name;
  }
  if (tls_1_2_suites.empty() && tls_1_3_suites.empty()) {
    return make_error(ErrorCode::bad_input,
                      "cannot honour ssl.cipher.suites: mq has the suites of TLSv1.3, and for TLSv1.2 those with ECDHE "
                      "and AES-GCM or ChaCha20");
  }
  if (tls_1_2_suites.empty()) {
    MQ_SSL(SSL_CTX_ctrl)(context_, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_3_VERSION, nullptr);
  } else {
    MQ_CHECK(MQ_SSL(SSL_CTX_set_cipher_list)(context_, tls_1_2_suites.c_str()) == 1);
  }
  if (tls_1_3_suites.empty()) {
    MQ_SSL(SSL_CTX_ctrl)(context_, SSL_CTRL_SET_MAX_PROTO_VERSION, TLS1_2_VERSION, nullptr);
  } else {
    MQ_CHECK(MQ_SSL(SSL_CTX_set_ciphersuites)(context_, tls_1_3_suites.c_str()) == 1);
  }
  return {};
}

Result<std::shared_ptr<const Tls>> Tls::create_for_server(const TlsFiles& files, ClientCertificates client_auth) {
  if (files.certificate.empty())
    return make_error(ErrorCode::bad_input, "TLS needs ssl.certificate.location, or in server.properties a key store");
  // The system's CAs issue certificates to anyone, so they cannot authenticate clients.
  if (client_auth != ClientCertificates::none && files.authorities.empty()) {
    return make_error(
        ErrorCode::bad_input,
        "ssl.client.auth needs ssl.ca.location, or in server.properties a trust store, to name the trusted CAs");
  }
  auto tls = std::make_shared<Tls>(files, true);
  MQ_TRY(tls->load_files());
  const int mode = client_auth == ClientCertificates::none        ? SSL_VERIFY_NONE
                   : client_auth == ClientCertificates::requested ? SSL_VERIFY_PEER
                                                                  : SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
  MQ_SSL(SSL_CTX_set_verify)(tls->context_, mode, nullptr);
  return tls;
}

Result<std::shared_ptr<const Tls>> Tls::create_for_client(const TlsFiles& files,
                                                          HostNameVerification host_name_verification) {
  auto tls = std::make_shared<Tls>(files, false);
  MQ_TRY(tls->load_files());
  if (files.authorities.empty()) MQ_SSL(SSL_CTX_set_default_verify_paths)(tls->context_);
  MQ_SSL(SSL_CTX_set_verify)(tls->context_, SSL_VERIFY_PEER, nullptr);
  tls->host_name_verification_ = host_name_verification;
  return tls;
}

void Tls::swap_context(const Tls& other) const {
  const std::scoped_lock lock(context_mutex_, other.context_mutex_);
  std::swap(context_, other.context_);
  // The password belongs to `other`, and is needed only while the key is loaded.
  MQ_SSL(SSL_CTX_set_default_passwd_cb_userdata)(context_, nullptr);
}

// The session holds a reference to its context.
SSL* Tls::create_session() const {
  const std::scoped_lock lock(context_mutex_);
  return MQ_SSL(SSL_new)(context_);
}

std::unique_ptr<env::Socket> Tls::accept_connection(env::Loop& loop, std::unique_ptr<env::Socket> socket,
                                                    std::shared_ptr<std::string> subject) const {
  SSL* session = create_session();
  MQ_SSL(SSL_set_accept_state)(session);
  return make_tls_socket(loop, std::move(socket), session, std::move(subject));
}

std::unique_ptr<env::Socket> Tls::connect(env::Loop& loop, std::unique_ptr<env::Socket> socket,
                                          const std::string& host) const {
  SSL* session = create_session();
  MQ_SSL(SSL_set_connect_state)(session);
  // SSL_set1_host() accepts an IP address as well as a host name.
  if (host_name_verification_ == HostNameVerification::checked)
    MQ_CHECK(MQ_SSL(SSL_set1_host)(session, host.c_str()) == 1);
  if (!host.contains(':') && host.find_first_not_of("0123456789.") != std::string::npos) {
    MQ_SSL(SSL_ctrl)(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, const_cast<char*>(host.c_str()));
  }
  return make_tls_socket(loop, std::move(socket), session, nullptr);
}

}  // namespace mq::security
