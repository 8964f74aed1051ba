#pragma once
#include "format/printer.h"
#include "tools/consume_job.h"

namespace mq::tools {

// Like run_consume_job(), for a job with a share group. A record is accepted once it has been written and, with a pipe,
// read.
[[nodiscard]] Result<int> run_share_consume_job(const ConsumeJob& job, format::Printer printer,
                                                const ClientConfig& client_config);

}  // namespace mq::tools
