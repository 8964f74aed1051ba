#include "schema/protobuf/proto_file.h"

#include <algorithm>
#include <array>

#include "base/base64.h"
#include "base/json.h"
#include "base/text.h"
#include "schema/protobuf/builtin_files.h"
#include "schema/protobuf/printer.h"
#include "schema/protobuf/syntax.h"

namespace mq::schema::protobuf {
namespace {

// Confluent's name for the file of a registered schema.
constexpr const char* main_file_name = "default";

struct FirstErrorCollector : pb::DescriptorPool::ErrorCollector {
  void AddError(const std::string& /*path*/, const std::string& element_name, const pb::Message* /*element*/,
                ErrorLocation /*location*/, const std::string& message) override {
    if (first_error.empty()) first_error = escape_unprintable(element_name + ": " + message);
  }
  std::string first_error;
};

Result<pb::FileDescriptorProto> parse_binary_descriptor(const std::string& bytes) {
  pb::FileDescriptorProto file;
  if (!file.ParseFromString(bytes))
    return make_error(ErrorCode::bad_input, "the schema is neither a .proto file nor a base64 FileDescriptorProto");
  if (file.syntax() == "editions") return make_editions_error();
  file.clear_source_code_info();
  visit_option_lists(file, [](OptionList& options) { options.Clear(); });
  return file;
}

void remove_informational_options(OptionList& options) {
  constexpr std::array structural_names{"allow_alias", "map_entry", "packed"};
  const auto is_informational = [&](const pb::UninterpretedOption& option) {
    return option.name(0).is_extension() || !std::ranges::contains(structural_names, option.name(0).name_part());
  };
  options.erase(std::remove_if(options.begin(), options.end(), is_informational), options.end());
}

class FileLoader {
 public:
  explicit FileLoader(const std::vector<ReferencedSchema>& references) : references_(references) {}

  // A descriptor is converted to text, since that is what the registry stores and returns.
  Result<ProtoFile> load_main_file(std::string_view text) && {
    pb::FileDescriptorProto file = MQ_TRY(parse_file(text));
    const pb::FileDescriptor* descriptor = MQ_TRY(build_file(main_file_name, file, 0));
    if (!decode_base64(text)) return ProtoFile{std::move(pool_), descriptor, std::move(file)};
    return FileLoader(references_).load_main_file(print_file(file, *pool_));
  }

 private:
  static std::optional<std::string> decode_base64(std::string_view text) {
    text = trim_whitespace(text);
    return text.empty() || text.starts_with("//") ? std::nullopt : from_base64(text);
  }

  static Result<pb::FileDescriptorProto> parse_file(std::string_view text) {
    const std::optional<std::string> bytes = decode_base64(text);
    return bytes ? parse_binary_descriptor(*bytes) : parse_syntax_tree(text);
  }

  Result<pb::FileDescriptorProto> read_import(const std::string& path) const {
    if (const pb::FileDescriptor* descriptor = find_well_known_file(path)) {
      pb::FileDescriptorProto file;
      descriptor->CopyTo(&file);
      return file;
    }
    if (const auto reference = std::ranges::find(references_, path, &ReferencedSchema::name);
        reference != references_.end())
      return parse_file(reference->text);
    if (const std::optional<std::string> text = find_builtin_text(path)) return parse_syntax_tree(*text);
    return make_error(ErrorCode::not_found, "the schema has no reference of that name");
  }

  // Confluent's registry finds a type in any reference, even one that is named differently from its import. Returns a
  // file that exports the references which `main_file` does not import.
  [[nodiscard]] pb::FileDescriptorProto make_substitute_import(const pb::FileDescriptorProto& main_file) const {
    pb::FileDescriptorProto substitute;
    for (const ReferencedSchema& reference : references_) {
      if (std::ranges::contains(main_file.dependency(), reference.name) ||
          std::ranges::contains(substitute.dependency(), reference.name))
        continue;
      substitute.add_public_dependency(substitute.dependency_size());
      substitute.add_dependency(reference.name);
    }
    return substitute;
  }

  Result<const pb::FileDescriptor*> build_file(const std::string& path, pb::FileDescriptorProto file, int depth) {
    MQ_TRY(check_file_limits(file));
    for (const std::string& import_path : file.dependency()) {
      if (pool_->FindFileByName(import_path)) continue;
      // A built-in file and its import may follow the last reference.
      if (depth >= max_reference_depth + 2)
        return make_error(ErrorCode::bad_input, "the import {} is cyclic, or deeper than the limit of {} references",
                          quote(import_path), max_reference_depth);
      auto imported_file = read_import(import_path);
      if (depth == 0 && get_error_code(imported_file) == ErrorCode::not_found) {
        if (auto substitute = make_substitute_import(file); substitute.dependency_size() > 0)
          imported_file = std::move(substitute);
      }
      if (!imported_file)
        return make_error(ErrorCode::bad_input, "cannot import {}: {}", quote(import_path),
                          imported_file.error().message);
      MQ_TRY(build_file(import_path, std::move(*imported_file), depth + 1));
    }
    file.set_name(path);
    FirstErrorCollector errors;
    if (const auto* descriptor = pool_->BuildFileCollectingErrors(file, &errors)) return descriptor;
    // Like Confluent's registry, accept options that are undeclared, or newer than libprotobuf.
    visit_option_lists(file, remove_informational_options);
    errors.first_error.clear();
    if (const auto* descriptor = pool_->BuildFileCollectingErrors(file, &errors)) return descriptor;
    return make_error(ErrorCode::bad_input, "invalid Protobuf schema{}: {}", depth > 0 ? " " + quote(path) : "",
                      errors.first_error);
  }

  const std::vector<ReferencedSchema>& references_;
  std::unique_ptr<pb::DescriptorPool> pool_ = std::make_unique<pb::DescriptorPool>();
};

}  // namespace

Result<ProtoFile> load_proto_file(const SchemaDefinition& definition) try {
  initialize_library();
  return FileLoader(definition.references).load_main_file(definition.text);
} catch (const pb::FatalException& error) {
  return make_error(ErrorCode::bad_input, "invalid Protobuf schema: {}", escape_unprintable(error.message()));
}

}  // namespace mq::schema::protobuf
