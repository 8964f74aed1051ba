#pragma once
#include "schema/avro/node.h"

namespace mq::schema::avro {

// Fills in the candidates of the union `node`, and adds the unambiguous simple names of its branches to its
// member_indexes. The encoder selects a branch by these tables, and the decoder omits the name of a branch that they
// determine.
void index_union_branches(Node& node);

}  // namespace mq::schema::avro
