#pragma once
#include <functional>

#include "record/batch.h"

namespace mq::record {

// Called with the batch index of each record that violates the topic's constraints, until it returns false.
using OnRejectedRecord = std::function<bool(std::int32_t index, const Error& record_error)>;

// Reports the invalid records to `on_rejected`, so that the producer can resend the others (KIP-467).
[[nodiscard]] Result<Batch> validate_produced_batch(std::span<char> bytes, const ProduceConstraints& constraints,
                                                    const OnRejectedRecord& on_rejected);

}  // namespace mq::record
