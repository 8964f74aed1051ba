#include "security/key_store.h"

#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <vector>

#include "base/json.h"
#include "base/text.h"
#include "env/pipes.h"
#include "security/openssl.h"
#include "security/tls_socket.h"

namespace mq::security {
namespace {

constexpr std::size_t max_store_size = 16 << 20;
constexpr std::size_t pem_line_length = 64;

struct Pkcs12Contents {
  OpenSslPointer<EVP_PKEY> key;
  std::vector<OpenSslPointer<X509>> certificates;  // The certificate of `key` is first.
};

std::string quote_for_shell(std::string_view text) {
  std::string quoted_text = "'";
  for (const char character : escape_unprintable(text))
    quoted_text += character == '\'' ? std::string(R"('\'')") : std::string(1, character);
  return quoted_text + "'";
}

std::unexpected<Error> make_jks_error(const std::string& path) {
  std::string destination = std::filesystem::path(path).replace_extension(".p12");
  if (destination == path) destination += ".p12";
  return make_error(ErrorCode::bad_input,
                    "{} is a JKS store, and mq reads PKCS#12 and PEM; convert it with: keytool -importkeystore "
                    "-srckeystore {} -destkeystore {} -deststoretype PKCS12",
                    quote(path), quote_for_shell(path), quote_for_shell(destination));
}

Result<Pkcs12Contents> decrypt_pkcs12(PKCS12* store, const std::string& password) {
  EVP_PKEY* key = nullptr;
  X509* certificate = nullptr;
  STACK_OF(X509)* other_certificates = nullptr;
  if (MQ_SSL(PKCS12_parse)(store, password.c_str(), &key, &certificate, &other_certificates) != 1)
    return make_error(ErrorCode::bad_input, "{}", take_openssl_error());
  Pkcs12Contents contents{.key = OpenSslPointer<EVP_PKEY>(key)};
  if (certificate) contents.certificates.emplace_back(certificate);
  auto* const stack = reinterpret_cast<OPENSSL_STACK*>(other_certificates);
  while (void* const entry = MQ_SSL(OPENSSL_sk_shift)(stack))
    contents.certificates.emplace_back(static_cast<X509*>(entry));
  MQ_SSL(OPENSSL_sk_free)(stack);
  if (!certificate) contents.key.reset();
  return contents;
}

Result<Pkcs12Contents> parse_pkcs12(std::string_view bytes, const std::string& path, const std::string& password) {
  const unsigned char* position = as_unsigned_bytes(bytes);
  const std::unique_ptr<PKCS12, void (*)(PKCS12*)> store(MQ_SSL(d2i_PKCS12)(nullptr, &position, std::ssize(bytes)),
                                                         MQ_SSL(PKCS12_free));
  MQ_SSL(ERR_clear_error)();
  if (!store) return make_error(ErrorCode::bad_input, "{} is neither a PKCS#12 store nor a PEM file", quote(path));
  auto contents = decrypt_pkcs12(store.get(), password);
  if (!contents) {
    // Java 8 and OpenSSL 1 encrypt certificates with RC2, which is in the legacy provider.
    OSSL_PROVIDER* const provider = MQ_SSL(OSSL_PROVIDER_try_load)(nullptr, "legacy", 1);
    if (provider) contents = decrypt_pkcs12(store.get(), password);
    if (provider) MQ_SSL(OSSL_PROVIDER_unload)(provider);
    MQ_SSL(ERR_clear_error)();
  }
  if (contents) return contents;
  return make_error(ErrorCode::bad_input, "cannot decrypt {}, whose password is {}: {}", quote(path),
                    password.empty() ? "missing" : "probably wrong", contents.error().message);
}

// Moves one copy of each issuer of the first certificate behind it, in order, and returns the end of that chain.
auto partition_certificate_chain(std::vector<OpenSslPointer<X509>>& certificates) {
  const auto is_issuer = [](const auto& issuer, const auto& subject) {
    return MQ_SSL(X509_check_issued)(issuer.get(), subject.get()) == X509_V_OK;
  };
  auto chain_end = certificates.begin() + 1;
  for (; !is_issuer(chain_end[-1], chain_end[-1]); ++chain_end) {
    const auto issuer =
        std::find_if(chain_end, certificates.end(), [&](const auto& entry) { return is_issuer(entry, chain_end[-1]); });
    if (issuer == certificates.end()) break;
    std::iter_swap(chain_end, issuer);
  }
  return chain_end;
}

std::string encode_pem(const Pkcs12Contents& contents) {
  const OpenSslPointer<BIO> output(MQ_SSL(BIO_new)(MQ_SSL(BIO_s_mem)()));
  if (contents.key)
    MQ_SSL(PEM_write_bio_PrivateKey)(output.get(), contents.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  for (const auto& certificate : contents.certificates) MQ_SSL(PEM_write_bio_X509)(output.get(), certificate.get());
  char* data = nullptr;
  const long size = MQ_SSL(BIO_ctrl)(output.get(), BIO_CTRL_INFO, 0, static_cast<void*>(&data));
  return {data, static_cast<std::size_t>(size)};
}

}  // namespace

Result<std::string> normalize_pem(std::string_view text) {
  constexpr std::string_view dashes = "-----";
  std::string blocks;
  for (std::size_t start = text.find(pem_prefix); start != std::string_view::npos; start = text.find(pem_prefix)) {
    text.remove_prefix(start + pem_prefix.size());
    const std::string_view label = text.substr(0, text.find(dashes));
    const std::string end_line = fmt::format("-----END {}-----", label);
    const std::size_t body_start = label.size() + dashes.size();
    const std::size_t body_end = text.find(end_line, body_start);
    if (body_end == std::string_view::npos)
      return make_error(ErrorCode::bad_input, "a PEM block has no END line; does each line end in a backslash?");
    std::string body(trim_whitespace(text.substr(body_start, body_end - body_start)));
    // The headers of a key in OpenSSL's traditional encrypted format need their own line ends.
    const bool has_headers = body.contains(':');
    if (!has_headers)
      std::erase_if(body, [](char character) { return std::string_view(" \t\r\n").contains(character); });
    const std::size_t line_length = has_headers ? body.size() : pem_line_length;
    blocks += fmt::format("{}{}-----\n", pem_prefix, label);
    for (std::size_t index = 0; index < body.size(); index += line_length)
      blocks += body.substr(index, line_length) + '\n';
    blocks += end_line + '\n';
    text.remove_prefix(body_end + end_line.size());
  }
  if (blocks.empty()) return make_error(ErrorCode::bad_input, "expected PEM text, which starts with -----BEGIN");
  return blocks;
}

Result<std::string> read_store(const std::string& path, const std::string& password, StoreType type) {
  const std::string bytes = MQ_TRY(env::Input::read_all(path, max_store_size));
  if (bytes.starts_with("\xfe\xed\xfe\xed") || bytes.starts_with("\xce\xce\xce\xce")) return make_jks_error(path);
  if (bytes.contains(pem_prefix)) return normalize_pem(bytes);
  Pkcs12Contents contents = MQ_TRY(parse_pkcs12(bytes, path, password));
  if (contents.certificates.empty()) return make_error(ErrorCode::bad_input, "{} has no certificate", quote(path));
  auto& certificates = contents.certificates;
  if (type == StoreType::key_store) {
    if (!contents.key) return make_error(ErrorCode::bad_input, "{} has no private key with a certificate", quote(path));
    certificates.erase(partition_certificate_chain(certificates), certificates.end());
  } else if (contents.key) {
    // As in Java, an issuer of the key's certificate is trusted only if the store has it again as an entry of its own.
    certificates.erase(certificates.begin() + 1, partition_certificate_chain(certificates));
    contents.key.reset();
  }
  return encode_pem(contents);
}

}  // namespace mq::security
