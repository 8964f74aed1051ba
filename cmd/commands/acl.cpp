#include <arpa/inet.h>

#include "base/text.h"
#include "base/units.h"
#include "client/admin/security.h"
#include "commands/commands.h"
#include "common/client_flags.h"
#include "tools/session.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

using security::Acl;
using security::AclFilter;
using security::Operation;
using security::Pattern;
using security::Permission;
using security::Resource;

Result<std::vector<Operation>> parse_operations(const Arguments& arguments, Resource type) {
  std::vector<Operation> operations;
  const auto known_names = std::span(security::operation_names).subspan(std::to_underlying(Operation::all));
  for (const std::string& list_text : arguments.get_all("--operation")) {
    for (const std::string_view name : split_text(list_text, ',')) {
      const auto known_name = std::ranges::find(known_names, name);
      if (known_name == known_names.end())
        return make_error(ErrorCode::bad_input, "there is no operation {}{}", quote(name),
                          format_suggestion(name, known_names));
      operations.push_back(static_cast<Operation>(&*known_name - security::operation_names));
    }
  }
  if (arguments.has_argument("--producer") && (type == Resource::topic || type == Resource::transactional_id))
    operations.push_back(Operation::write);
  if (arguments.has_argument("--consumer") && (type == Resource::topic || type == Resource::group))
    operations.push_back(Operation::read);
  return operations;
}

std::string make_principal(const std::string& user) { return user.starts_with("User:") ? user : "User:" + user; }

// Rejects an `acl` that brokers accept but that can never match, because a deny ACL would then have no effect.
Result<> check_can_match(const Acl& acl) {
  const bool is_wildcard = acl.name == security::wildcard && acl.pattern == Pattern::literal;
  if (acl.name.contains('*') && !is_wildcard) {
    return make_error(
        ErrorCode::bad_input,
        "{} is not a valid resource pattern: use * alone for all, or the start of the names with --prefix",
        quote(acl.name));
  }
  if (acl.type == Resource::topic && !is_wildcard && acl.pattern == Pattern::literal)
    MQ_TRY(client::check_topic_name(acl.name));
  in6_addr address{};
  char canonical_host[INET6_ADDRSTRLEN] = "*";
  for (const int address_family : {AF_INET, AF_INET6}) {
    if (inet_pton(address_family, acl.host.c_str(), &address) == 1)
      inet_ntop(address_family, &address, canonical_host, sizeof canonical_host);
  }
  if (acl.host == canonical_host) return {};
  return make_error(ErrorCode::bad_input, "--host takes one IP address in its shortest form, not {}", quote(acl.host));
}

// Returns one filter for each combination of resource and operation. An omitted flag matches any value.
Result<std::vector<AclFilter>> parse_acl_filters(const Arguments& arguments) {
  std::vector<std::pair<Resource, protocol::OptionalString>> resources;
  for (const auto& [flag, type] : {std::pair{"--topic", Resource::topic},
                                   {"--group", Resource::group},
                                   {"--transactional-id", Resource::transactional_id}}) {
    for (const std::string& name : arguments.get_all(flag)) resources.emplace_back(type, name);
  }
  if (arguments.has_argument("--cluster")) resources.emplace_back(Resource::cluster, security::cluster_resource);
  if (resources.empty()) resources.emplace_back(Resource::any, std::nullopt);

  std::vector<AclFilter> filters;
  for (const auto& [type, name] : resources) {
    AclFilter filter{.type = type,
                     .name = name,
                     .pattern = name ? Pattern::literal : Pattern::any,
                     .host = arguments.get_string("--host")};
    if (arguments.has_argument("--prefix") && type != Resource::cluster) filter.pattern = Pattern::prefixed;
    if (arguments.has_argument("--user")) filter.principal = make_principal(*arguments.get_string("--user"));
    if (arguments.has_argument("--deny")) filter.permission = Permission::deny;
    std::vector<Operation> operations = MQ_TRY(parse_operations(arguments, type));
    if (operations.empty() && (arguments.has_argument("--producer") || arguments.has_argument("--consumer"))) {
      return make_error(
          ErrorCode::bad_input,
          "--producer applies only to --topic and --transactional-id, and --consumer to --topic and --group");
    }
    if (operations.empty()) operations.push_back(Operation::any);
    for (const Operation operation : operations) filters.emplace_back(filter).operation = operation;
  }
  MQ_TRY(arguments.check_requires("--producer", {"--topic", "--transactional-id"}));
  MQ_TRY(arguments.check_requires("--consumer", {"--topic", "--group"}));
  if (arguments.has_argument("--cluster"))
    MQ_TRY(arguments.check_requires("--prefix", {"--topic", "--group", "--transactional-id"}));
  return filters;
}

Result<int> print_acls(const auto& acls, const Arguments& arguments) {
  const auto get_enum_name = [](const auto& names, auto code) {
    return names[std::clamp<int>(std::to_underlying(code), 0, std::ssize(names) - 1)];
  };
  std::vector<ReportRow> rows;
  for (const Acl& acl : acls) {
    ReportRow& row = rows.emplace_back(ReportRow().add_field("principal", acl.principal));
    row.add_field("permission", acl.permission == Permission::allow ? "allow" : "deny");
    row.add_field("operation", get_enum_name(security::operation_names, acl.operation));
    row.add_field("resource", get_enum_name(security::resource_names, acl.type)).add_field("name", acl.name);
    row.add_field("pattern", acl.pattern == Pattern::prefixed ? "prefixed" : "literal").add_field("host", acl.host);
  }
  return print_report(rows, arguments);
}

Result<int> list_acls(const Arguments& arguments) {
  const std::vector<AclFilter> filters = MQ_TRY(parse_acl_filters(arguments));
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the controller to list ACLs");
  std::set<Acl> acls;
  for (const AclFilter& filter : filters) {
    for (Acl& acl : MQ_TRY(session.run_task(client::list_acls, filter))) acls.insert(std::move(acl));
  }
  return print_acls(acls, arguments);
}

Result<int> add_acls(const Arguments& arguments) {
  std::vector<Acl> acls;
  for (const AclFilter& filter : MQ_TRY(parse_acl_filters(arguments))) {
    if (!filter.principal) return make_error(ErrorCode::bad_input, "missing required option --user NAME");
    if (!filter.name)
      return make_error(ErrorCode::bad_input,
                        "missing resource: specify --topic, --group, --transactional-id or --cluster");
    if (filter.operation == Operation::any)
      return make_error(ErrorCode::bad_input, "missing operation: specify --producer, --consumer or --operation");
    acls.push_back({filter.type, *filter.name, filter.pattern, *filter.principal, filter.host.value_or("*"),
                    filter.operation, arguments.has_argument("--deny") ? Permission::deny : Permission::allow});
    MQ_TRY(check_can_match(acls.back()));
  }
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the controller to add ACLs");
  MQ_TRY(session.run_task(client::add_acls, acls));
  // The controller has acknowledged each ACL.
  MQ_TRY(print_acls(acls, arguments));
  tools::print_confirmation("added " + format_count(acls.size(), "ACL"));
  return success;
}

Result<int> delete_acls(const Arguments& arguments) {
  const std::vector<AclFilter> filters = MQ_TRY(parse_acl_filters(arguments));
  if (!filters.front().principal && !filters.front().name) {
    return make_error(ErrorCode::bad_input,
                      "missing ACL filter: specify --user, --topic, --group, --transactional-id or --cluster");
  }
  if (arguments.has_argument("--dry-run")) return list_acls(arguments);
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the controller to delete ACLs");
  const std::vector<Acl> deleted_acls = MQ_TRY(session.run_task(client::delete_acls, filters));
  if (deleted_acls.empty())
    return make_error(ErrorCode::resource_not_found, "no ACL matches; 'mq acl list' shows those that exist");
  // The controller has acknowledged each filter, and returned the ACLs that it deleted.
  MQ_TRY(print_acls(deleted_acls, arguments));
  tools::print_confirmation("deleted " + format_count(deleted_acls.size(), "ACL"));
  return success;
}

constexpr std::string_view acl_description = R"(
With authentication enabled, a user may do only what some ACL allows and none denies. Allowing read, write, delete or
alter also allows describe. The user admin and those in super.users may do anything. The operations are:

  topic             read write create delete alter describe describe-configs alter-configs
  group             read delete describe
  transactional-id  write describe
  cluster           create alter describe describe-configs alter-configs idempotent-write

Each also has all. Whoever may alter the cluster can change users and ACLs, and so can do anything.
)";

}  // namespace

Command make_acl_command() {
  Command acl{.name = "acl", .summary = "List, add and delete ACLs", .description = acl_description};
  acl.subcommands = {
      {.name = "list",
       .summary = "Print the ACLs that match the flags",
       .examples = {{"List a user's ACLs", "mq acl list --user billing"}},
       .run = list_acls},
      {.name = "add",
       .summary = "Add allow or deny ACLs",
       .examples = {{"Let a user write", "mq acl add --user shop --producer --topic orders"},
                    {"Let a user consume in a group",
                     "mq acl add --user billing --consumer --topic orders --group billing"},
                    {"Give a team its own topics", "mq acl add --user ads --operation all --topic ads. --prefix"}},
       .run = add_acls},
      {.name = "delete",
       .summary = "Delete the ACLs that match the flags, and print them",
       .flags = {dry_run_flag},
       .examples = {{"Delete all of a user's ACLs", "mq acl delete --user billing"}},
       .run = delete_acls},
  };
  const std::vector<Flag> filter_flags{
      {"--user", "NAME", "A user, the subject of a certificate such as CN=shop, ANONYMOUS, or * for everyone."},
      {"--topic", "NAME", "A topic, or * for all.", true, CompletionType::topic},
      {"--group", "NAME", "A group, or * for all.", true, CompletionType::group},
      {"--transactional-id", "ID", "A transactional id, or * for all.", true},
      {"--cluster", "", "The cluster."},
      {"--prefix", "", "Treat the resource names as prefixed patterns."},
      {"--operation", "NAME[,...]", "An operation.", true},
      {"--producer", "", "Write on the topics and transactional ids."},
      {"--consumer", "", "Read on the topics and groups."},
      {"--deny", "", "Deny ACLs, which take precedence over allow ACLs."},
      {"--host", "IP", "Only for connections from that address."},
      json_flag};
  for (Command& subcommand : acl.subcommands) subcommand.flags = subcommand.flags + filter_flags + make_broker_flags();
  return acl;
}

}  // namespace mq::cmd
