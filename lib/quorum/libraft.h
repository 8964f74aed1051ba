#pragma once
// raft.h is not valid C++: it declares types inside anonymous unions and inside sizeof.
#pragma GCC system_header
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

extern "C" {
#define static_assert(...)
#include <raft.h>
#undef static_assert
}

static_assert(RAFT_VERSION_NUMBER == 2201, "the workarounds depend on the internals of libraft 0.22.1");
