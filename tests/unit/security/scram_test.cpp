#include "security/scram.h"

#include <doctest/doctest.h>

#include "base/base64.h"

namespace mq::security {
namespace {

TEST_CASE("client and server reproduce the exchange of RFC 7677") {
  const std::string salt = *from_base64("W22ZaJ0SNY7soEsUEjb6gQ==");
  ScramClient client(Hash::sha256, "user", "pencil", "rOprNGfwEbeRWgbNEkqO");
  auto server = *ScramServer::open(client.create_client_first_message());
  const auto credential =
      Credential::from_salted_password(Hash::sha256, salt_password(Hash::sha256, "pencil", salt, 4096), salt, 4096);
  const std::string proof = *client.create_client_final_message(
      server.create_server_first_message(credential, "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"));
  CHECK(proof.ends_with(",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
  CHECK(*server.verify_client_proof(proof) == "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
  CHECK(client.verify_server_signature(*server.verify_client_proof(proof)));
  CHECK(!client.verify_server_signature("v=AAAA"));
}

TEST_CASE("a proof is valid only unmodified and in its own exchange") {
  const auto credential = Credential::from_password(Hash::sha512, "secret");
  ScramClient client(Hash::sha512, "a,b=c", "secret");
  auto server = *ScramServer::open(client.create_client_first_message());
  CHECK(server.get_user() == "a,b=c");
  const std::string proof = *client.create_client_final_message(server.create_server_first_message(credential));
  REQUIRE(server.verify_client_proof(proof));
  for (std::size_t index = 0; index + 3 < proof.size(); ++index) {
    std::string modified_proof = proof;
    modified_proof[index] ^= 0x40;
    CHECK(!server.verify_client_proof(modified_proof));
    CHECK(!server.verify_client_proof(proof.substr(0, index)));
  }
  auto second_server = *ScramServer::open(client.create_client_first_message());
  std::ignore = second_server.create_server_first_message(credential);
  CHECK(!second_server.verify_client_proof(proof));
}

TEST_CASE("a client rejects a challenge with a low iteration count or a wrong nonce") {
  ScramClient client(Hash::sha256, "user", "secret", "mine");
  CHECK(client.create_client_final_message("r=mine+,s=AAAA,i=4096"));
  for (const char* challenge : {"r=mine+,s=AAAA,i=1", "r=other,s=AAAA,i=4096", "r=mine+,s=AAAA,i=x", ""}) {
    CHECK(!client.create_client_final_message(challenge));
  }
}

TEST_CASE("a placeholder credential resembles a real one, and matches no password") {
  const auto placeholder_credential = Credential::make_placeholder(Hash::sha256, "ghost", "seed");
  CHECK(placeholder_credential == Credential::make_placeholder(Hash::sha256, "ghost", "seed"));
  CHECK(placeholder_credential.salt.size() == Credential::from_password(Hash::sha256, "x").salt.size());
  CHECK(!placeholder_credential.matches_password(""));
}

}  // namespace
}  // namespace mq::security
