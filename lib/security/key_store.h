#pragma once
#include <string>
#include <string_view>

#include "base/result.h"

// Converts key stores and trust stores to PEM text, which TlsFiles accepts instead of a path.
namespace mq::security {

inline constexpr std::string_view pem_prefix = "-----BEGIN ";

// Returns the PEM blocks of `text` with their line ends restored, since continuation lines lose them. Fails if there is
// no complete block.
[[nodiscard]] Result<std::string> normalize_pem(std::string_view text);

enum class StoreType { key_store, trust_store };

// Returns a key and its certificate chain, or the certificates of a trust store. The format of `path`, PKCS#12 or PEM,
// is detected from its contents. The error for a JKS store has the command that converts it.
[[nodiscard]] Result<std::string> read_store(const std::string& path, const std::string& password, StoreType type);

}  // namespace mq::security
