#include <ranges>

#include "base/diagnostics.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/commands.h"
#include "common/client_flags.h"
#include "common/schema_flags.h"
#include "tools/schema_file.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

using tools::RegistryClient;
using tools::RegistryPolicy;
using tools::RegistrySchema;
using tools::SubjectVersion;

constexpr std::string_view schema_description = R"(
Works with the registry of 'mq broker --schema-registry', and with any other that has Confluent's API. By convention,
the schemas of the topic orders have the subjects orders-value and orders-key.

A registry on the host of a bootstrap broker gets the brokers' user and TLS config. For another, a profile takes
schema.registry.username, with schema.registry.password.file or $MQ_SCHEMA_REGISTRY_PASSWORD, and the ssl.* configs with
the prefix schema.registry. The properties of --command-config may also have basic.auth.user.info.
)";

Result<RegistryClient> open_registry(const Arguments& arguments) {
  const auto config = MQ_TRY(load_client_config(arguments, tools::ClientConfig::ClientRole::admin));
  return RegistryClient(MQ_TRY(config.registry.resolve_endpoints(config.cluster)));
}

Result<SubjectVersion> parse_subject_version(const Arguments& arguments) {
  return SubjectVersion::parse(arguments.get_string("SUBJECT").value_or(""));
}

// Returns an empty string if no subject is given.
Result<std::string> parse_subject(const Arguments& arguments) {
  const std::optional<std::string> text = arguments.get_string("SUBJECT");
  if (!text || MQ_TRY(parse_subject_version(arguments)).subject == *text) return text.value_or("");
  return make_error(ErrorCode::bad_input, "expected a subject without a version, not {}", quote(*text));
}

// Reads FILE with its --type and --reference flags.
Result<RegistrySchema> read_schema_flags(const Arguments& arguments, RegistryClient& registry) {
  const std::string path = *arguments.get_string("FILE");
  const auto type = schema::parse_type_name(to_upper_case(arguments.get_string("--type").value_or("")));
  if (!type && !tools::find_schema_file_type(path)) {
    return make_error(ErrorCode::bad_input, "{} does not end in .avsc, .proto or .json: add --type avro|protobuf|json",
                      quote(path));
  }
  schema::SchemaDefinition definition = MQ_TRY(tools::read_schema_file(path, type));
  RegistrySchema schema{definition.type, std::move(definition.text)};
  for (const auto& [name, target_text] : MQ_TRY(arguments.get_pairs("--reference"))) {
    SubjectVersion target = MQ_TRY(SubjectVersion::parse(target_text));
    target.version = MQ_TRY(registry.fetch_version(target)).version;
    schema.references.push_back({name, std::move(target)});
  }
  return schema;
}

// Prefixes the registry's error about the schema with the name of its file.
template <class T>
Result<T> add_file_name(const Arguments& arguments, Result<T> result) {
  if (get_error_code(result) != ErrorCode::bad_input) return result;
  return make_error(ErrorCode::bad_input, "{}: {}", quote(*arguments.get_string("FILE")), result.error().message);
}

ReportRow make_schema_row(const std::optional<std::string>& subject, const RegistrySchema& schema) {
  return ReportRow()
      .add_field("subject", subject)
      .add_field("version", schema.version)
      .add_field("id", schema.id)
      .add_field("type", schema::get_type_name(schema.type));
}

Result<int> list_schemas(const Arguments& arguments) {
  RegistryClient registry = MQ_TRY(open_registry(arguments));
  const std::string subject = MQ_TRY(parse_subject(arguments));
  const bool includes_deleted = arguments.has_argument("--deleted");
  std::vector<ReportRow> rows;
  if (subject.empty()) {
    for (const std::string& name : MQ_TRY(registry.list_subjects(includes_deleted)))
      rows.push_back(ReportRow().add_field("subject", name));
    MQ_TRY(tools::print_names(rows, parse_output_format(arguments)));
    return success;
  }
  for (const std::int32_t version : MQ_TRY(registry.list_versions(subject, includes_deleted)))
    rows.push_back(make_schema_row(subject, MQ_TRY(registry.fetch_version({subject, version}, includes_deleted))));
  return print_report(rows, arguments);
}

Result<int> print_schema(const Arguments& arguments) {
  if (arguments.has_argument("SUBJECT") == arguments.has_argument("--id"))
    return make_error(ErrorCode::bad_input, "'mq schema get' needs either SUBJECT or --id");
  MQ_TRY(arguments.check_mutually_exclusive({"--id", "--deleted"}));
  RegistryClient registry = MQ_TRY(open_registry(arguments));
  std::optional<std::string> subject;
  RegistrySchema schema;
  if (const auto id_text = arguments.get_string("--id")) {
    std::optional<schema::SchemaId> id = parse_integer<std::int32_t>(*id_text);
    if (!id) id = schema::parse_guid(*id_text);
    if (!id) return make_error(ErrorCode::bad_input, "--id is an integer or a GUID, not {}", quote(*id_text));
    schema = MQ_TRY(registry.fetch_schema(*id));
  } else {
    const SubjectVersion name = MQ_TRY(parse_subject_version(arguments));
    subject = name.subject;
    schema = MQ_TRY(registry.fetch_version(name, arguments.has_argument("--deleted")));
  }
  if (arguments.has_argument("--json")) {
    std::vector<ReportValue> references;
    references.reserve(schema.references.size());
    for (const auto& [name, target] : schema.references) {
      references.push_back(ReportRow()
                               .add_field("name", name)
                               .add_field("subject", target.subject)
                               .add_field("version", target.version));
    }
    return print_report(
        {make_schema_row(subject, schema).add_field("references", references).add_field("schema", schema.text)},
        arguments);
  }
  std::string text;
  for (const auto line : std::views::split(trim_whitespace(schema.text), '\n'))
    text += (tools::is_stdout_terminal() ? escape_unprintable(std::string_view(line))
                                         : std::string(std::from_range, line)) +
            '\n';
  MQ_TRY(tools::write_stdout(text));
  return success;
}

Result<int> register_schema(const Arguments& arguments) {
  RegistryClient registry = MQ_TRY(open_registry(arguments));
  const std::string subject = MQ_TRY(parse_subject(arguments));
  const RegistrySchema schema = MQ_TRY(read_schema_flags(arguments, registry));
  const auto registered_schema =
      add_file_name(arguments, registry.register_schema(subject, schema, arguments.has_argument("--normalize")));
  if (!registered_schema) return make_error(registered_schema.error());
  return print_change({make_schema_row(subject, *registered_schema)}, arguments,
                      "the schema is " + SubjectVersion{subject, registered_schema->version}.to_string());
}

Result<int> check_schema(const Arguments& arguments) {
  RegistryClient registry = MQ_TRY(open_registry(arguments));
  SubjectVersion name = MQ_TRY(parse_subject_version(arguments));
  const RegistrySchema schema = MQ_TRY(read_schema_flags(arguments, registry));
  if (name.subject != arguments.get_string("SUBJECT")) name.version = MQ_TRY(registry.fetch_version(name)).version;
  // Some registries report an invalid schema as incompatible, or as compatible with a new subject.
  const schema::SchemaPointer parsed_schema = MQ_TRY(add_file_name(arguments, registry.load_schema(schema)));
  if (get_error_code(registry.list_versions(name.subject, false)) == ErrorCode::not_found) {
    MQ_TRY(add_file_name(arguments, parsed_schema->check_as_new()));
    print_diagnostic(fmt::format("{} does not exist, so any valid schema is compatible", name.to_string()));
    return success;
  }
  std::vector<ReportRow> rows;
  for (const std::string& reason : MQ_TRY(add_file_name(arguments, registry.find_incompatibilities(name, schema))))
    rows.push_back(ReportRow().add_field("incompatibility", reason));
  MQ_TRY(tools::print_names(rows, parse_output_format(arguments)));
  const std::string summary = fmt::format("{} is {}compatible with {}", quote(*arguments.get_string("FILE")),
                                          rows.empty() ? "" : "not ", name.to_string());
  rows.empty() ? tools::print_confirmation(summary) : print_diagnostic(summary);
  return rows.empty() ? success : failure;
}

Result<int> delete_schemas(const Arguments& arguments) {
  RegistryClient registry = MQ_TRY(open_registry(arguments));
  SubjectVersion name = MQ_TRY(parse_subject_version(arguments));
  const auto delete_versions = [&]() -> Result<std::vector<std::int32_t>> {
    // SUBJECT:latest is one version, not the whole subject.
    if (!name.version && name.subject != arguments.get_string("SUBJECT")) {
      name.version = MQ_TRY(registry.fetch_version(name)).version;
      if (!name.version) return make_error(ErrorCode::unknown_server_error, "the registry returned no version number");
    }
    return registry.delete_versions(name, arguments.has_argument("--permanent"));
  };
  const auto versions = delete_versions();
  if (!versions && (versions.error().code != ErrorCode::not_found || !arguments.has_argument("--if-exists")))
    return make_error(versions.error());
  std::vector<ReportRow> rows;
  for (const std::int32_t version : versions.value_or(std::vector<std::int32_t>()))
    rows.push_back(ReportRow().add_field("subject", name.subject).add_field("version", version));
  return print_change(
      rows, arguments,
      fmt::format("deleted {} of subject {}", format_count(rows.size(), "version"), quote(name.subject)));
}

Result<int> configure_schemas(const Arguments& arguments) {
  RegistryClient registry = MQ_TRY(open_registry(arguments));
  const std::string subject = MQ_TRY(parse_subject(arguments));
  MQ_TRY(arguments.check_excludes("--unset", {"--compatibility", "--mode"}));
  MQ_TRY(arguments.check_requires("--unset", {"SUBJECT"}));
  std::vector<ReportRow> rows;
  bool has_change = false;
  for (const auto& [policy, name] :
       {std::pair{RegistryPolicy::compatibility, "compatibility"}, {RegistryPolicy::mode, "mode"}}) {
    const std::optional<std::string> new_value = arguments.get_string(fmt::format("--{}", name));
    if (new_value == "") return make_error(ErrorCode::bad_input, "--{} cannot be empty", name);
    if (new_value || arguments.has_argument("--unset")) {
      MQ_TRY(registry.set_policy(policy, subject, to_upper_case(new_value.value_or(""))));
      has_change = true;
    }
    std::optional<std::string> value = MQ_TRY(registry.fetch_policy(policy, subject));
    const bool is_default = subject.empty() || !value;
    if (!value) value = MQ_TRY(registry.fetch_policy(policy, ""));
    rows.push_back(ReportRow()
                       .add_field("name", name)
                       .add_field("value", value)
                       .add_field("source", is_default ? "default" : "subject"));
  }
  if (!has_change) return print_report(rows, arguments);
  return print_change(rows, arguments,
                      "changed the config of " + (subject.empty() ? "the registry" : "subject " + quote(subject)));
}

}  // namespace

Command make_schema_command() {
  const Operand subject_operand{"SUBJECT"};
  const Operand optional_subject_operand{"SUBJECT", false};
  const Operand file_operand{"FILE", true, false, CompletionType::file};
  const std::vector<Flag> file_flags{
      {"--type", "avro|protobuf|json", "The type of FILE. The default follows from .avsc, .proto or .json."},
      {"--reference", "NAME=SUBJECT[:VERSION]",
       "The registered schema for an Avro type's full name, a Protobuf import or a $ref in FILE.", true}};
  Command command{.name = "schema",
                  .summary = "Register, check and list Avro, Protobuf and JSON schemas",
                  .description = schema_description};
  command.subcommands = {
      {.name = "list",
       .summary = "Print the subjects, or the versions of one",
       .operands = {optional_subject_operand},
       .flags = {{"--deleted", "", "Include those that are soft-deleted."}},
       .examples = {{"List the subjects", "mq schema list"},
                    {"List the versions of one", "mq schema list orders-value"}},
       .run = list_schemas},
      {.name = "get",
       .summary = "Print a schema",
       .description = "SUBJECT selects its latest version, and SUBJECT:N the version N.",
       .operands = {optional_subject_operand},
       .flags = {{"--id", "ID|GUID", "The schema with this id, instead of SUBJECT."},
                 {"--deleted", "", "Also find a version that is soft-deleted."}},
       .examples = {{"Save the first version", "mq schema get orders-value:1 > order.avsc"}},
       .run = print_schema},
      {.name = "register",
       .summary = "Add a schema to a subject",
       .description = "Prints its version and id, which are the existing ones if the subject has this schema. It fails "
                      "if the schema violates the subject's compatibility level.",
       .operands = {subject_operand, file_operand},
       .flags =
           file_flags + std::vector<Flag>{{"--normalize", "", "Ignore orders and spellings that have no meaning."}},
       .examples = {{"Register the schema of a topic's values", "mq schema register orders-value order.avsc"},
                    {"Register a file that imports another",
                     "mq schema register orders-value order.proto --reference money.proto=money"}},
       .run = register_schema},
      {.name = "check",
       .summary = "Test whether a schema is compatible with a subject",
       .description = "Lists each incompatibility, and exits 1 if there is one. It applies the subject's compatibility "
                      "level, with SUBJECT:N only to the version N. It changes nothing.",
       .operands = {subject_operand, file_operand},
       .flags = file_flags,
       .examples = {{"Test a change before deploying it", "mq schema check orders-value order.avsc"}},
       .run = check_schema},
      {.name = "delete",
       .summary = "Delete a subject, or one version of it",
       .description = "SUBJECT:N deletes only the version N. The deletion is soft: records that have the schema's id "
                      "can still be decoded.",
       .operands = {subject_operand},
       .flags = {{"--permanent", "",
                  "Delete the schema itself. Its records cannot be decoded then, unless another subject has it."},
                 {"--if-exists", "", "Succeed if there is no such subject or version."}},
       .examples = {{"Withdraw the latest version", "mq schema delete orders-value:latest"}},
       .run = delete_schemas},
      {.name = "config",
       .summary = "Print or set the compatibility level and the mode",
       .description = "Without SUBJECT, it applies to the default of all subjects.",
       .operands = {optional_subject_operand},
       .flags = {{"--compatibility", "LEVEL",
                  "One of backward, forward and full, each also with the suffix _transitive, or none."},
                 {"--mode", "MODE", "One of readwrite, readonly and import."},
                 {"--unset", "", "Make SUBJECT follow the default again."}},
       .examples = {{"Keep all versions compatible in both directions",
                     "mq schema config orders-value --compatibility full_transitive"}},
       .run = configure_schemas},
  };
  for (Command& subcommand : command.subcommands)
    subcommand.flags = subcommand.flags + std::vector{json_flag, registry_url_flag} + make_broker_flags();
  return command;
}

}  // namespace mq::cmd
