#include <unistd.h>

#include "base/text.h"
#include "client/admin/security.h"
#include "commands/commands.h"
#include "common/client_flags.h"
#include "security/secret.h"
#include "tools/session.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

Result<int> list_users(const Arguments& arguments) {
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the controller to list users");
  std::vector<ReportRow> rows;
  for (const client::User& user : MQ_TRY(session.run_task(client::list_users))) {
    std::set<std::string_view> mechanisms;
    for (const auto& credential : user.credentials) mechanisms.insert(security::get_mechanism_name(credential.hash));
    rows.push_back(ReportRow()
                       .add_field("user", user.name)
                       .add_field("mechanisms", std::vector(mechanisms.begin(), mechanisms.end())));
  }
  MQ_TRY(tools::print_names(rows, parse_output_format(arguments)));
  return success;  // A single response lists every user.
}

Result<std::string> read_new_password(const Arguments& arguments) {
  if (arguments.has_argument("--password-file") || isatty(STDIN_FILENO) == 0) {
    return security::read_secret(arguments.get_string("--password-file").value_or("-"));
  }
  const auto prompt_password = [](const char* prompt) {
    const char* input = getpass(prompt);
    return std::string(input ? input : "");
  };
  std::string password = prompt_password("New password: ");
  if (password.empty()) return make_error(ErrorCode::bad_input, "the password cannot be empty");
  if (prompt_password("Again: ") != password) return make_error(ErrorCode::bad_input, "the two passwords differ");
  return password;
}

Result<int> set_user(const Arguments& arguments) {
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the controller to set the password");
  MQ_TRY(session.run_task(client::set_password, *arguments.get_string("USER"), MQ_TRY(read_new_password(arguments))));
  tools::print_confirmation("set the password of user " + quote(*arguments.get_string("USER")));
  return success;  // The controller has acknowledged the credential of each SCRAM mechanism.
}

Result<int> delete_user(const Arguments& arguments) {
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "the controller to delete the user");
  const Result<> delete_result = session.run_task(client::delete_user, *arguments.get_string("USER"));
  if (get_error_code(delete_result) != ErrorCode::resource_not_found || !arguments.has_argument("--if-exists"))
    MQ_TRY(delete_result);
  tools::print_confirmation((delete_result ? "deleted user " : "there is no user ") +
                            quote(*arguments.get_string("USER")));
  return success;  // The controller has deleted the credential of each SCRAM mechanism, or found none.
}

}  // namespace

Command make_user_command() {
  Command user{.name = "user", .summary = "List, add and delete users and their SCRAM credentials"};
  user.description =
      "A user authenticates with SCRAM-SHA-256, SCRAM-SHA-512 or, on mq's brokers, PLAIN, and can do nothing until 'mq "
      "acl' allows it. Brokers keep only salted hashes of passwords.";
  user.subcommands = {
      {.name = "list",
       .summary = "Print the names of users",
       .flags = {json_flag},
       .examples = {{"List them", "mq user list"}},
       .run = list_users},
      {.name = "set",
       .summary = "Add a user, or change a password",
       .description =
           "On a terminal, it prompts for the password, which is otherwise the first line of standard input.",
       .operands = {{.name = "USER"}},
       .flags = {{"--password-file", "FILE", "Take the password from the file's first line.", false,
                  CompletionType::file}},
       .examples = {{"Add a user", "mq user set billing --password-file billing.password"}},
       .run = set_user},
      {.name = "delete",
       .summary = "Delete a user",
       .description = "Its ACLs stay until 'mq acl delete --user USER'. On mq's brokers, its connections close.",
       .operands = {{.name = "USER"}},
       .flags = {{"--if-exists", "", "Succeed if there is no such user."}},
       .examples = {{"Delete a user", "mq user delete billing"}},
       .run = delete_user},
  };
  for (Command& subcommand : user.subcommands) subcommand.flags = subcommand.flags + make_broker_flags();
  return user;
}

}  // namespace mq::cmd
