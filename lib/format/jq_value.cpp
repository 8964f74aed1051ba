#include "format/jq_value.h"

// jv.h calls this function from a static function, which an unoptimized build emits even though it is unused.
extern "C" jv_kind jv_get_kind(jv value) { return MQ_JQ(jv_get_kind)(value); }
