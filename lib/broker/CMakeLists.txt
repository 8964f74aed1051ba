mq_library(mq_oauth PUBLIC mq_controller mq_coordinator mq_replication mq_quorum mq_http)

# Most of an idle broker's memory is mapped code, so the features that run only on demand have their own unit.
file(GLOB_RECURSE sources *.cpp)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP core)
list(FILTER sources INCLUDE REGEX
  "/(coordination|monitoring|schema|share)/[^/]*$|/handlers/([a-z_]*groups|faults|mirror|quorum|quotas|security|share_fetch)[.]cpp$")
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP on_demand)
set_target_properties(mq_broker PROPERTIES UNITY_BUILD_MODE GROUP)
