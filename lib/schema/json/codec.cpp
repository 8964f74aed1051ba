#include "schema/json/codec.h"

#include <map>
#include <set>
#include <utility>

#include "schema/csv_cells.h"
#include "schema/json/compact_text.h"
#include "schema/json/validator.h"
#include "schema/json_tree.h"

namespace mq::schema::json_schema {
namespace {

// The subschemas that may apply to each column of a CSV row.
struct ColumnNodes {
  std::map<std::string_view, NodeList> nodes_by_name;
  NodeList default_nodes;
};

ColumnNodes collect_column_nodes(const Node& root) {
  ColumnNodes columns;
  std::set<const Node*> visited_nodes{&root};
  for (NodeList pending_nodes{&root}; !pending_nodes.empty();) {
    const Node& node = *pending_nodes.back();
    pending_nodes.pop_back();
    for (const auto& [name, property] : node.properties) columns.nodes_by_name[name].push_back(property);
    for (const auto& [pattern, property] : node.pattern_properties) columns.default_nodes.push_back(property);
    if (node.additional_properties) columns.default_nodes.push_back(node.additional_properties);
    for (const Node* child : node.list_in_place_nodes())
      if (child != node.negation && child != node.condition && visited_nodes.insert(child).second)
        pending_nodes.push_back(child);
  }
  return columns;
}

class JsonCodec : public Codec {
 public:
  JsonCodec(SchemaPointer schema, const Graph& graph)
      : schema_(std::move(schema)), validator_(graph), columns_(collect_column_nodes(graph.nodes.front())) {}

  Result<> encode_value(std::string_view json, InputStyle style, Buffer& output) override {
    return decode_payload(style == InputStyle::csv ? MQ_TRY(convert_csv_row(json)) : json, output);
  }

  Result<> decode_payload(std::string_view payload, Buffer& output) override {
    MQ_TRY(validate_payload(payload));
    return append_compact_json(document_, payload, KeyOrder::original, output);
  }

  Result<> validate_payload(std::string_view payload) override {
    return validator_.validate_value(MQ_TRY(parse_json_tree(payload, max_value_nesting)), payload.size());
  }

 private:
  enum class CellForm { string, json, null, absent };

  // A cell stays a string if the schema allows that. Otherwise it is read as JSON.
  CellForm choose_cell_form(std::string_view name, const boost::json::value& cell) {
    const auto entry = columns_.nodes_by_name.find(name);
    const NodeList& nodes = entry == columns_.nodes_by_name.end() ? columns_.default_nodes : entry->second;
    const std::string_view text = cell.get_string();
    if (text.empty() && validator_.matches_any_node(nodes, nullptr, 0)) return CellForm::null;
    if (nodes.empty() || validator_.matches_any_node(nodes, cell, text.size())) return CellForm::string;
    if (text.empty()) return CellForm::absent;
    return parse_json_tree(normalize_csv_boolean(text), max_value_nesting) ? CellForm::json : CellForm::string;
  }

  Result<std::string_view> convert_csv_row(std::string_view json) {
    const boost::json::value row = MQ_TRY(parse_json_tree(json, max_value_nesting));
    if (!row.is_object()) return json;
    converted_row_.clear();
    converted_row_.append("{");
    for (const auto& member : row.get_object()) {
      const CellForm form =
          member.value().is_string() ? choose_cell_form(member.key(), member.value()) : CellForm::string;
      if (form == CellForm::absent) continue;
      if (converted_row_.size() > 1) converted_row_.append(",");
      converted_row_.append(serialize_json_tree(member.key()));
      converted_row_.append(":");
      if (form == CellForm::json)
        converted_row_.append(normalize_csv_boolean(member.value().get_string()));
      else
        converted_row_.append(form == CellForm::null ? "null" : serialize_json_tree(member.value()));
    }
    converted_row_.append("}");
    return converted_row_.view();
  }

  SchemaPointer schema_;
  Validator validator_;
  ColumnNodes columns_;
  format::JsonDocument document_;
  Buffer converted_row_;
};

}  // namespace

std::unique_ptr<Codec> create_json_codec(SchemaPointer schema, const Graph& graph) {
  return std::make_unique<JsonCodec>(std::move(schema), graph);
}

}  // namespace mq::schema::json_schema
