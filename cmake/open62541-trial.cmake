# How ./dev configures open62541 (cmake -C): with encryption, and without the parts that nothing here uses.
# Discovery stays on, since 1.5.7 has no client without it.
set(UA_ENABLE_ENCRYPTION OPENSSL CACHE STRING "")
foreach(part IN ITEMS DEBUG_SANITIZER DISCOVERY_SEMAPHORE HISTORIZING PUBSUB PUBSUB_INFORMATIONMODEL)
    set(UA_ENABLE_${part} OFF CACHE BOOL "")
endforeach()
