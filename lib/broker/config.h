#pragma once
#include <map>
#include <vector>

#include "config/layered_config.h"
#include "env/loop.h"
#include "security/client_security_config.h"
#include "security/scram.h"

namespace mq::oauth {
class TokenValidator;
}

namespace mq::broker {

struct TopicToCreate {
  std::string name;
  std::int32_t partitions = -1;  // -1 selects the default.
};

// A listener's configuration.
struct ListenerConfig {
  std::string name;
  env::Address advertised;
  std::shared_ptr<const security::Tls> tls;
  bool sasl = false;
};

struct Security {
  bool is_enabled = false;      // Some listener authenticates, so every listener denies what no ACL allows.
  bool may_be_disabled = true;  // Whether authentication may be off although the cluster has ACLs.
  std::vector<security::Credential> admin_credentials;
  std::optional<security::Credential> broker;  // Derived from the cluster secret.
  security::ClientSecurityConfig peer_security;
  std::shared_ptr<oauth::TokenValidator> token_validator;  // Null unless OAUTHBEARER is enabled.
};

struct Config {
  NodeId self{1};
  env::Path directory;
  env::Address advertised;  // The address of the first listener, which is also the inter-broker listener.
  std::vector<ListenerConfig> listeners{1};
  Security security;
  std::map<NodeId, env::Address> peers;  // The inter-broker addresses of all nodes, including this node.
  ConfigValues static_configs;
  std::vector<TopicToCreate> topics;  // Created, if missing, before the node is ready.
  bool accepts_faults = false;
  std::size_t descriptor_limit = 1024;
};

// The disk and threads that a broker runs on: real or simulated.
struct BrokerEnvironment {
  env::Disk& disk;
  env::Loop& control_loop;  // Runs the metadata log, and blocks on its syncs.
  std::vector<env::Loop*> network;
  env::Executor& pool;
};

}  // namespace mq::broker
